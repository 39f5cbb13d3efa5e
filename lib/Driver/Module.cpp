#include "fusejit/Driver/Module.h"

#include "Drawing.h"
#include "LiveValues.h"
#include "Model.h"
#include "Prepare.h"

#include "fusejit/Driver/Pipeline.h"
#include "fusejit/Support/Containers.h"
#include "fusejit/Support/OutOfMemory.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace fusejit {
namespace {

/// `expected(i)` gives the dtype and sizes of each of `count` outputs.
template <typename Expected>
void checkOutputs(std::span<const Tensor> outputs, size_t count, Expected expected,
                  std::span<const Tensor> inputs) {
  if (outputs.size() != count)
    fail("the model has {} output tensors, but {} were given", count, outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorView &given = outputs[i];
    const TensorView &wanted = expected(i);
    if (given.dtype != wanted.dtype || given.sizes != wanted.sizes)
      fail("output {} must be {}, but it is {}", i, describe(wanted), describe(given));
    if (given.strides.size() != given.rank() || !given.isContiguous() ||
        (!given.data && given.numel() > 0) || outputs[i].readOnly)
      fail("output {} must be contiguous memory that can be written", i);
    auto overlaps = [&](const Tensor &other) { return mayOverlap(given, other); };
    if (std::ranges::any_of(inputs, overlaps) || std::ranges::any_of(outputs.first(i), overlaps))
      fail("output {} overlaps an input or another output", i);
  }
}

} // namespace

Module::Module(std::shared_ptr<Model> model, Method *chosen, std::shared_ptr<State> state)
    : model(std::move(model)), chosen(chosen), state(std::move(state)) {}

Module Module::load(const std::filesystem::path &path, const Options &options) {
  return load(path, nullptr, options);
}

Module Module::loadBytes(const ModelBytes &memory, const Options &options) {
  return load(memory.origin.empty() ? "<memory>" : memory.origin, &memory, options);
}

Module Module::load(const std::filesystem::path &path, const ModelBytes *memory,
                    const Options &options) {
  return catchingOutOfMemory(path.string(), [&] {
    auto model = std::make_shared<Model>(path, memory, options);
    const Program &program = model->program();
    Method *forward = nullptr;
    if (program.findMethod(program.root().className, "forward"))
      withPlace(path.string(), [&] { forward = &model->method("forward"); });
    return Module(model, forward, nullptr).withNewState();
  });
}

std::vector<MethodReport> Module::inspect(const std::filesystem::path &path,
                                          const Options &options) {
  return catchingOutOfMemory(path.string(), [&] {
    Model model(path, nullptr, options);
    std::vector<MethodReport> reports;
    for (const std::string &name :
         model.program().classes.at(model.program().root().className).methods)
      if (!onlySavesOrLoads(name))
        reports.push_back(model.inspect(name));
    return reports;
  });
}

Module Module::method(std::string_view name) const {
  return atEntryPoint(model->name, [&] { return Module(model, &model->method(name), state); });
}

Module Module::withNewState() const {
  Engine::Scope scope(model->engine);
  auto fresh = std::make_shared<State>();
  fresh->fields = newState(model->initialState());
  return {model, chosen, fresh};
}

Method &Module::chosenMethod() const { return chosen ? *chosen : model->method("forward"); }

template <typename Given, typename Planned, typename Interpreted>
auto Module::dispatch(std::span<const Given> inputs, const CallOptions &options, Planned planned,
                      Interpreted interpreted) const {
  return atEntryPoint(model->name, [&] {
    Method &method = chosenMethod();
    options.check();
    Engine::Scope scope(model->engine);
    auto workspace = model->workspaces.lease(model->engine);
    Binding &binding = workspace->own.bindingFor(method.whole);
    if (const GuardedPlan *plan = method.tryBind(binding, inputs))
      return planned(binding, *plan);
    return interpreted(method.runRoutine(*workspace, binding.signature, *state, options));
  });
}

void Module::prepare(std::span<const Datum> examples, const CallOptions &options) const {
  Engine::Scope scope(model->engine);
  atEntryPoint(model->name, [&] { prepareMethod(*model, chosenMethod(), examples, options); });
}

Datum Module::call(std::span<const Datum> inputs, const CallOptions &options) const {
  auto planned = [&](Binding &binding, const GuardedPlan &plan) {
    binding.runIntoFresh(options);
    Tensor *next = binding.results.data();
    return instantiate(plan.result, binding.signature.numbers, next);
  };
  return dispatch(inputs, options, planned, [](Datum result) { return result; });
}

Module::Named Module::callByName(const Named &inputs, const CallOptions &options) const {
  const std::vector<Parameter> &expected = parameters();
  std::vector<std::optional<Datum>> given(expected.size());
  std::vector<Datum> ordered;
  atEntryPoint(model->name, [&] {
    for (const auto &[name, value] : inputs) {
      size_t position = std::ranges::find(expected, name, &Parameter::name) - expected.begin();
      if (position == expected.size())
        fail("the model has no input named '{}'", name);
      if (std::exchange(given[position], value))
        fail("input '{}' is given twice", name);
    }
    for (size_t i = 0; i < expected.size(); ++i) {
      if (!given[i] && !expected[i].defaultValue)
        fail("input '{}' is missing", expected[i].name);
      ordered.push_back(given[i] ? *given[i] : *expected[i].defaultValue);
    }
  });
  return nameOutputs(call(ordered, options));
}

Module::Named Module::nameOutputs(Datum result) const {
  const std::vector<Parameter> &declared = outputs();
  Named named;
  auto *dict = std::get_if<Dict>(&result);
  std::vector<Datum> *items = result.is<Tuple>()  ? &std::get<Tuple>(result).items
                              : result.is<List>() ? &std::get<List>(result).items
                                                  : nullptr;
  if (dict && std::ranges::all_of(dict->keys, &Datum::is<std::string>)) {
    for (size_t i = 0; i < dict->keys.size(); ++i)
      named.emplace_back(dict->keys[i].get<std::string>(), std::move(dict->values[i]));
  } else if (items && (declared.size() != 1 || declared[0].name == "output.0")) {
    for (size_t i = 0; i < items->size(); ++i)
      named.emplace_back(i < declared.size() ? declared[i].name : fmt::format("output.{}", i),
                         std::move((*items)[i]));
  } else {
    named.emplace_back(declared.size() == 1 ? declared[0].name : "output", std::move(result));
  }
  return named;
}

std::vector<Tensor> Module::run(std::span<const Tensor> inputs, const CallOptions &options) const {
  auto planned = [&](Binding &binding, const GuardedPlan &) {
    binding.runIntoFresh(options);
    return std::move(binding.results);
  };
  return dispatch(inputs, options, planned, tensorsOf);
}

void Module::runInto(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                     const CallOptions &options) const {
  auto planned = [&](Binding &binding, const GuardedPlan &) {
    Frame &frame = binding.frame;
    checkOutputs(
        outputs, frame.outputCount(), [&](size_t i) -> auto & { return frame.output(i); }, inputs);
    binding.outputs.clear();
    for (const Tensor &output : outputs)
      binding.outputs.push_back(output.data);
    frame.run(binding.signature.addresses, binding.outputs, options);
  };
  dispatch(inputs, options, planned, [&](const Datum &result) {
    std::vector<Tensor> tensors = tensorsOf(result);
    checkOutputs(outputs, tensors.size(), [&](size_t i) -> auto & { return tensors[i]; }, inputs);
    for (size_t i = 0; i < tensors.size(); ++i)
      copyElements(tensors[i], outputs[i]);
  });
}

std::string Module::explain(std::span<const Datum> inputs, std::string_view stage) const {
  if (std::vector known = stages(); !stage.empty() && !std::ranges::contains(known, stage))
    fail("unknown stage '{}'; the stages are {}", stage, fmt::join(known, ", "));
  Engine::Scope scope(model->engine);
  auto finish = [&](const std::string &text) {
    return stage == drawingStage ? finishDrawing(text) : text;
  };
  if (auto text =
          atEntryPoint(model->name, [&] { return chosenMethod().explainWhole(inputs, stage); }))
    return finish(*text);
  // Only running finds the regions. It must change neither the inputs nor the state.
  Datum copies = toDatum(
      Abstract::of(Tuple{{inputs.begin(), inputs.end()}}, /*constant=*/false,
                   [](const Tensor &tensor) { return std::make_shared<Tensor>(copyOf(tensor)); }));
  withNewState().call(copies.get<Tuple>().items);
  return finish(chosenMethod().explainRoutine(stage));
}

std::vector<std::string> Module::stages() {
  std::vector<std::string> names{"import", "specialize"};
  for (const NamedPass &pass : pipeline()) {
    std::erase(names, pass.name);
    names.emplace_back(pass.name);
  }
  names.emplace_back(drawingStage);
  names.insert(names.end(), codeFormats().begin(), codeFormats().end());
  return names;
}

const std::vector<Parameter> &Module::parameters() const {
  return atEntryPoint(model->name, [&]() -> auto & { return chosenMethod().parameters; });
}

const std::vector<Parameter> &Module::outputs() const {
  return atEntryPoint(model->name, [&]() -> auto & { return chosenMethod().outputs; });
}

std::vector<std::string> Module::methods() const {
  const Program &program = model->program();
  return program.classes.at(program.root().className).methods;
}

std::map<std::string, std::string> Module::extraFiles() const {
  return model->program().extraFiles;
}

const Provenance &Module::provenance() const { return model->provenance; }

Statistics Module::statistics() const {
  return {model->engine.compiles, model->engine.kernels.compiledCount(), model->engine.arenaBytes,
          model->engine.kernels.cachedCount()};
}

} // namespace fusejit
