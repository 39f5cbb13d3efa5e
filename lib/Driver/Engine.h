#pragma once

#include "Weights.h"

#include "fusejit/Driver/KernelCache.h"
#include "fusejit/Driver/Module.h"
#include "fusejit/Driver/TestHooks.h"
#include "fusejit/Ops/Schema.h"
#include "fusejit/Runtime/FloatMode.h"
#include "fusejit/Runtime/Plan.h"
#include "fusejit/Transforms/Specialize.h"

#include <mutex>

namespace fusejit {

/// What all the plans of one loaded model share.
struct Engine {
  explicit Engine(const Options &options);

  struct Host {
    Schema schema;
    HostOp op;
  };

  /// What a thread needs to work for this model.
  struct Scope {
    explicit Scope(const Engine &engine) : allocator(engine.allocator) {}
    AllocatorScope allocator;
    DefaultFloatMode floats;
  };

  bool mayCompile() const { return !isStrict || !isPrepared || preparations > 0; }

  const Target target;
  const bool verifyEach;
  const int threadLimit;
  const std::shared_ptr<const Executor> executor;
  const std::shared_ptr<const Allocator> allocator;
  const std::vector<DynamicDimension> dynamicDimensions;
  const bool isStrict;
  const int64_t arenaLimit;
  const TestHooks testHooks;
  std::map<std::string, Host, std::less<>> hostOps;
  SpecializeOptions specializing;

  std::atomic<int64_t> compiles = 0, arenaBytes = 0;
  std::atomic<bool> isPrepared = false;
  /// Those that are under way.
  std::atomic<int> preparations = 0;
  /// Numbers the plan caches.
  std::atomic<size_t> caches = 0;

  /// Guards those below.
  std::mutex compileMutex;
  KernelCache kernels;
  ConstantStore constants;
  Weights weights;
};

} // namespace fusejit
