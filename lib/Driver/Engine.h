#pragma once

#include "fusejit/Driver/KernelCache.h"
#include "fusejit/Driver/Module.h"
#include "fusejit/Ops/Schema.h"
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

  const Target target;
  const bool verifyEach;
  const int threadLimit;
  std::map<std::string, Host, std::less<>> hostOps;
  SpecializeOptions specializing;

  std::atomic<int64_t> compiles = 0;
  /// Numbers the plan caches.
  std::atomic<size_t> caches = 0;

  /// Guards the two below.
  std::mutex compileMutex;
  KernelCache kernels;
  ConstantStore constants;
};

} // namespace fusejit
