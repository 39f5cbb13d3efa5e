#pragma once

#include "PlanCache.h"
#include "Pool.h"

#include "fusejit/Runtime/Frame.h"

namespace fusejit {

/// The state in which one thread runs one region. It stays bound to its last plan and sizes.
class Binding {
public:
  Binding(Engine &engine, Threads &threads) : frame(threads), engine(engine), threads(threads) {}
  Binding(const Binding &) = delete;
  ~Binding() { engine.arenaBytes -= countedBytes; }

  /// Finds or builds the plan for `signature`, and binds the frame to it.
  const GuardedPlan &bind(PlanCache &plans);
  /// Runs into new tensors, which are left in `results`.
  void runIntoFresh(const CallOptions &options);

  Signature signature;
  Frame frame;
  std::vector<Tensor> results;
  std::vector<void *> outputs;

private:
  Engine &engine;
  Threads &threads;
  int64_t countedBytes = 0;
  Signature boundTo;
  std::shared_ptr<const GuardedPlan> plan;
};

/// What one thread needs to run any of a model's methods.
class Workbench {
public:
  explicit Workbench(Threads &threads) : threads(threads) {}
  Binding &bindingFor(const PlanCache &plans);

  /// A region's outputs, on their way to their slots.
  std::vector<Abstract> results;

  /// For ops on plain values, which take a builder and add nothing with it.
  Builder &builder() { return idleBuilder; }

private:
  Threads &threads;
  std::vector<std::unique_ptr<Binding>> bindings;
  Graph unusedGraph;
  Assumptions noSymbols;
  Builder idleBuilder{unusedGraph.block().returnNode(), noSymbols};
};

/// What one call at a time works in.
struct Workspace {
  explicit Workspace(const Engine &engine)
      : threads(engine.threadLimit, engine.executor), own(threads) {}

  Threads threads;
  Workbench own;
  Pool<Workbench> forForks;
};

} // namespace fusejit
