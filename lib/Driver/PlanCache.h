#pragma once

#include "DynamicSizes.h"
#include "Engine.h"
#include "Signature.h"

namespace fusejit {

/// A plan, and the calls that it serves.
struct GuardedPlan {
  /// That of the call which it was built for, perhaps a typical one, and which of its numbers are
  /// symbols.
  Signature first;
  std::vector<bool> symbolic;
  std::vector<Guard> guards;
  Plan plan;
  Pattern result;

  bool serves(const Signature &signature) const;
};

/// Builds a region's plans on demand. A number in the arguments is a constant until it changes
/// between calls, and a symbol from then on. Any number of threads may use it at once.
class PlanCache {
public:
  PlanCache(Engine &engine, Region region, SpecializeOptions options)
      : region(std::move(region)), number(engine.caches++), engine(engine),
        options(std::move(options)) {}

  /// The oldest plan that serves the call, so that equal calls give equal bits. Throws NeedsRuntime
  /// if the region cannot be one plan.
  std::shared_ptr<const GuardedPlan> planFor(const Signature &signature, Threads &threads);
  /// The program that planFor() would run, at one of Module::stages() from "specialize" on.
  std::string explain(const Signature &signature, std::string_view stage);
  /// The same for the newest plan, if there is one.
  std::optional<std::string> explainNewest(std::string_view stage);

  /// Whether the arguments have come in so many lengths that some list must be changing its own.
  bool formsKeepChanging() const { return formLengths > mostFormLengths; }

  const Region region;
  const size_t number;
  Engine &engine;
  /// These are symbols from the start.
  DynamicSizes dynamic;

private:
  struct Entry {
    std::shared_ptr<const GuardedPlan> plan;
    uint64_t lastUse;
  };

  std::shared_ptr<const GuardedPlan> find(const Signature &signature);
  std::vector<bool> symbolsFor(const Signature &signature);
  /// What explain() wants of a compile: where to stop, and where to put remarks.
  struct Inspection {
    std::string_view stop;
    std::vector<std::string> *remarks;
  };
  /// Specialises and optimises for the call that `plan` names as its first.
  std::unique_ptr<Graph> lower(GuardedPlan &plan, Assumptions &assumptions,
                               const Inspection &inspection) const;
  /// The same for a plan that serves `signature`.
  std::unique_ptr<Graph> lowerFor(const Signature &signature, GuardedPlan &plan,
                                  Assumptions &assumptions, const Inspection &inspection);
  const SpecializeOptions options;

  /// Held only briefly, so that compiling never stalls a call whose plan exists.
  std::mutex mutex;
  std::vector<Entry> entries;
  uint64_t uses = 0;
  static constexpr int mostFormLengths = 6;
  std::atomic<int> formLengths = 0;
};

} // namespace fusejit
