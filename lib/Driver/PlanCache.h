#pragma once

#include "Signature.h"
#include "fusejit/Driver/KernelCache.h"

#include "fusejit/Driver/Module.h"
#include "fusejit/Runtime/Plan.h"

#include <deque>
#include <mutex>

namespace fusejit {

/// A plan, and the calls that it serves.
struct GuardedPlan {
  /// That of the call which it was built for, and which of that call's numbers are symbols.
  Signature first;
  std::vector<bool> symbolic;
  std::vector<Guard> guards;
  Plan plan;
  Pattern result;

  bool serves(const Signature &signature) const;
};

/// Builds a graph's plans on demand. A number in the arguments is a constant until it changes
/// between calls, and a symbol from then on. Any number of threads may use it at once.
class PlanCache {
public:
  PlanCache(std::unique_ptr<Graph> graph, const Options &options);

  /// The oldest plan that serves the call, so that equal calls give equal bits.
  std::shared_ptr<const GuardedPlan> planFor(const Signature &signature, Threads &threads);
  /// The program that planFor() would run, at one of Module::stages().
  std::string explain(const Signature &signature, std::string_view stage);
  Statistics statistics() const { return {compiles, kernels.compiledCount()}; }

private:
  std::shared_ptr<const GuardedPlan> find(const Signature &signature);
  std::vector<bool> symbolsFor(const Signature &signature);

  const std::unique_ptr<Graph> graph;
  const Target target;
  const bool verifyEach;
  std::atomic<int64_t> compiles = 0;

  /// Held only briefly, so that compiling never stalls a call whose plan exists.
  std::mutex plansMutex;
  std::deque<std::shared_ptr<const GuardedPlan>> plans;

  std::mutex compileMutex;
  KernelCache kernels;
  ConstantStore constants;
};

} // namespace fusejit
