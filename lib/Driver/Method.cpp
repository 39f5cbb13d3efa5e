#include "Method.h"

#include "LiveValues.h"

#include "fusejit/IR/Evaluator.h"
#include "fusejit/IR/Text.h"

#include <algorithm>

namespace fusejit {
std::vector<Parameter> describeAll(std::span<const Argument> arguments, const Function &function) {
  std::vector<Parameter> parameters;
  for (const Argument &argument : arguments) {
    bool isTensor = argument.type.kind == Type::Kind::Tensor;
    const Type &type = argument.example ? *argument.example : argument.type;
    parameters.push_back({argument.name, isTensor ? "Tensor" : argument.type.str(), type.dtype});
    parameters.back().defaultValue = argument.defaultValue;
    parameters.back().needsName = argument.needsName;
    parameters.back().description =
        describeDeclared(function.declaresShapes ? argument.type : type, function.dimensions);
    if (type.sizes && std::ranges::all_of(*type.sizes, &Index::isConstant))
      parameters.back().sizes = evaluate(*type.sizes, {});
  }
  return parameters;
}

Method::Method(Engine &engine, std::unique_ptr<Graph> flat, const Function &declared)
    : graph(std::move(flat)), arguments(declared.parameters().begin(), declared.parameters().end()),
      parameters(describeAll(arguments, declared)),
      outputs(describeAll(declared.results, declared)),
      whole(engine, Region::wholeOf(*graph), engine.specializing), engine(engine),
      needsRuntime(takesState()) {
  whole.dynamic = {declared, engine.dynamicDimensions};
}

const GuardedPlan *Method::tryBind(Binding &binding) {
  try {
    // A routine can pass a list on without looking into it.
    if (whole.formsKeepChanging() && std::ranges::any_of(arguments, [](const Argument &a) {
          return a.type.kind == Type::Kind::List;
        }))
      throw NeedsRuntime();
    return &binding.bind(whole);
  } catch (const NeedsRuntime &) {
    needsRuntime = true;
    return nullptr;
  }
}

const Routine &Method::routine() {
  std::call_once(built, [&] { builtRoutine = std::make_unique<Routine>(engine, *graph); });
  return *builtRoutine;
}

Datum Method::runRoutine(Workspace &workspace, const Signature &signature, State &state,
                         const CallOptions &options) {
  std::vector<Abstract> values = liveArguments(
      signature.patterns(std::vector<bool>(signature.numbers.size())), signature.tensors);
  std::unique_lock turn(state.mutex, std::defer_lock);
  if (takesState()) {
    turn.lock();
    values.insert(values.begin(), state.fields);
  }
  Call call(engine, workspace, options);
  {
    Task task(call, workspace.own);
    try {
      values = routine().run(task, std::move(values));
    } catch (...) {
      call.stop(std::current_exception());
    }
  }
  if (takesState())
    keepBorrowed(state.fields);
  call.rethrowIfStopped();
  if (values.size() == 1)
    return handOver(values[0]);
  return handOver(Abstract::container(Type::Kind::Tuple, std::move(values)));
}

std::optional<std::string> Method::explainWhole(std::span<const Datum> inputs,
                                                std::string_view stage) {
  Signature signature;
  signature.read(arguments, inputs);
  if (stage == "import")
    return print(*graph);
  try {
    if (!needsRuntime)
      return whole.explain(signature, stage);
  } catch (const NeedsRuntime &) {
    needsRuntime = true;
  }
  return std::nullopt;
}

std::string Method::explainRoutine(std::string_view stage) {
  return "# This method runs as several regions. These are the latest plans of those that calls "
         "have reached.\n" +
         routine().explain(stage);
}

} // namespace fusejit
