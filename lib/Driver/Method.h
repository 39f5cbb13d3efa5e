#pragma once

#include "Routine.h"

#include "fusejit/IR/Program.h"

namespace fusejit {

/// The attributes that a model's methods change, for one user.
struct State {
  /// Calls that use the state take turns.
  std::mutex mutex;
  Abstract fields;
};

/// Some of the function's arguments or results, as the API shows them.
std::vector<Parameter> describeAll(std::span<const Argument> arguments, const Function &function);

/// A graph that can be called. It is one plan if it can be, and otherwise a routine.
class Method {
public:
  /// If the graph has one input more than `declared` has parameters, its first is the state.
  Method(Engine &engine, std::unique_ptr<Graph> flat, const Function &declared);

  /// Reads the inputs, and binds them to the plan for the whole method. Null if there is none.
  template <typename Given>
  const GuardedPlan *tryBind(Binding &binding, std::span<const Given> inputs) {
    binding.signature.read(arguments, inputs);
    return needsRuntime ? nullptr : tryBind(binding);
  }
  /// Runs the inputs that `signature` has read, one region at a time.
  Datum runRoutine(Workspace &workspace, const Signature &signature, State &state,
                   const CallOptions &options);
  /// Nothing if the method is not one plan.
  std::optional<std::string> explainWhole(std::span<const Datum> inputs, std::string_view stage);
  std::string explainRoutine(std::string_view stage);

  const std::unique_ptr<Graph> graph;
  const std::vector<Argument> arguments;
  const std::vector<Parameter> parameters, outputs;
  PlanCache whole;

private:
  const GuardedPlan *tryBind(Binding &binding);
  const Routine &routine();
  bool takesState() const { return graph->inputs().size() > arguments.size(); }

  Engine &engine;
  std::atomic<bool> needsRuntime;
  std::once_flag built;
  std::unique_ptr<Routine> builtRoutine;
};

} // namespace fusejit
