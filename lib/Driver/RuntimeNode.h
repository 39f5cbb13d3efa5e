#pragma once

#include "Routine.h"

#include "fusejit/Ops/Registry.h"

namespace fusejit {

/// A node that runs by itself, between regions.
class RuntimeNode {
public:
  RuntimeNode(const Routine &routine, Node &node, NeedsRuntime::Reason reason);
  void run(Task &task, Environment &values) const;
  std::string explain(std::string_view stage) const;

private:
  using Arguments = std::vector<Abstract>;

  void loop(Task &task, Environment &values, Arguments &carried) const;
  Abstract apply(Task &task, Arguments &arguments) const;
  Abstract callHost(const Arguments &arguments) const;
  /// Gives nothing if the op has tensors to compute, and so needs a plan.
  std::optional<Abstract> readElements(const Arguments &arguments) const;
  const GuardedPlan &bindAlone(Binding &binding, const Arguments &arguments,
                               PlanCache &plans) const;
  void writeElements(Task &task, const Arguments &arguments, Tensor &target) const;
  /// Runs the node as a region of its own, and returns its outputs as one value.
  Abstract runAlone(Task &task, const Arguments &arguments, PlanCache &plans) const;

  const Node &node;
  const NeedsRuntime::Reason reason;
  const std::string place;
  const std::vector<std::string> keywords;
  const std::vector<Operand> inputs;
  std::vector<size_t> outputs, released;

  enum class Action : uint8_t { Branch, Loop, Wait, Apply } action;
  std::vector<std::unique_ptr<Body>> blocks;
  std::unique_ptr<Routine> subroutine;
  const Engine::Host *host = nullptr;
  /// For each input of those regions, its position among the node's.
  std::vector<size_t> regionInputs;
  std::unique_ptr<PlanCache> alone, onCopies;
  /// The tensors whose elements the op has asked for, as in Signature::shown.
  mutable std::atomic<uint64_t> shown = 0;
};

/// Runs a region whose signature `binding` has read, and returns its outputs.
void runRegion(Task &task, Binding &binding, const GuardedPlan &plan,
               std::vector<Abstract> &outputs);

} // namespace fusejit
