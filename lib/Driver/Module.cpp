#include "fusejit/Driver/Module.h"

#include "PlanCache.h"

#include "fusejit/Driver/Pipeline.h"
#include "fusejit/IR/Evaluator.h"
#include "fusejit/IR/Verifier.h"
#include "fusejit/Import/Import.h"
#include "fusejit/Runtime/Frame.h"
#include "fusejit/Transforms/Flatten.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace fusejit {
namespace {

/// What one call at a time works in. It stays bound to the last call's plan and sizes.
struct CallState {
  explicit CallState(int threadLimit) : threads(threadLimit), frame(threads) {}

  Threads threads;
  Frame frame;
  Signature signature, boundTo;
  std::shared_ptr<const GuardedPlan> plan;
  std::vector<Tensor> results;
  std::vector<void *> outputs;

  void runIntoFresh(std::vector<Tensor> &tensors) {
    tensors.clear();
    outputs.clear();
    for (size_t i = 0; i < frame.outputCount(); ++i)
      outputs.push_back(
          tensors.emplace_back(Tensor::empty(frame.output(i).dtype, frame.output(i).sizes)).data);
    frame.run(signature.addresses, outputs);
  }
};

/// Whether the ranges of bytes that two tensors span intersect.
bool mayOverlap(const TensorView &a, const TensorView &b) {
  auto edge = [](const TensorView &tensor, bool last) {
    int64_t offset = last;
    for (size_t dim = 0; dim < tensor.rank(); ++dim)
      if ((tensor.strides[dim] > 0) == last)
        offset += (tensor.sizes[dim] - 1) * tensor.strides[dim];
    return reinterpret_cast<intptr_t>(tensor.data) + offset * byteSize(tensor.dtype);
  };
  return a.numel() > 0 && b.numel() > 0 && edge(a, false) < edge(b, true) &&
         edge(b, false) < edge(a, true);
}

void checkOutputs(const Frame &frame, std::span<const Tensor> inputs,
                  std::span<const Tensor> outputs) {
  if (outputs.size() != frame.outputCount())
    fail("the model has {} output tensors, but {} were given", frame.outputCount(), outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor &given = outputs[i];
    if (given.dtype != frame.output(i).dtype || given.sizes != frame.output(i).sizes)
      fail("output {} must be {}, but it is {}", i, describe(frame.output(i)),
           describe(static_cast<const TensorView &>(given)));
    if (given.strides.size() != given.rank() || !given.isContiguous() ||
        (!given.data && given.numel() > 0))
      fail("output {} must be contiguous memory", i);
    auto overlaps = [&](const Tensor &other) { return mayOverlap(given, other); };
    if (std::ranges::any_of(inputs, overlaps) || std::ranges::any_of(outputs.first(i), overlaps))
      fail("output {} overlaps an input or another output", i);
  }
}

Parameter describeParameter(const Argument &argument) {
  bool isTensor = argument.type.kind == Type::Kind::Tensor;
  Parameter parameter{argument.name, isTensor ? "Tensor" : argument.type.str()};
  const Type &type = argument.example ? *argument.example : argument.type;
  parameter.dtype = type.dtype;
  if (type.sizes && std::ranges::all_of(*type.sizes, &Index::isConstant))
    parameter.sizes = evaluate(*type.sizes, {});
  return parameter;
}

} // namespace

class Module::Implementation {
public:
  Implementation(std::string name, const Program &program, const Options &options)
      : name(std::move(name)), plans(prepare(program, options), options),
        threadLimit(options.threads) {
    std::ranges::copy(program.method().parameters(), std::back_inserter(arguments));
    std::ranges::transform(arguments, std::back_inserter(parameters), describeParameter);
    idle.push_back(std::make_unique<CallState>(threadLimit));
  }

  /// Calls `body` with a state that is bound to the plan for `inputs`.
  template <typename Given, typename Body>
  auto withPlan(std::span<const Given> inputs, Body body) {
    return withPlace(name, [&] {
      auto giveBack = [this](CallState *used) {
        std::scoped_lock lock(idleMutex);
        idle.emplace_back(used);
      };
      std::unique_ptr<CallState, decltype(giveBack)> state(takeState().release(), giveBack);
      state->signature.read(arguments, inputs);
      bind(*state);
      return body(*state);
    });
  }

  const std::string name;
  std::vector<Argument> arguments;
  std::vector<Parameter> parameters;
  PlanCache plans;

private:
  static std::unique_ptr<Graph> prepare(const Program &program, const Options &options) {
    std::unique_ptr<Graph> graph = flatten(program);
    if (options.verify)
      verify(*graph);
    checkOpsAreKnown(*graph);
    return graph;
  }

  std::unique_ptr<CallState> takeState() {
    std::scoped_lock lock(idleMutex);
    if (idle.empty()) {
      // Giving a state back then cannot fail.
      idle.reserve(idle.capacity() + 1);
      return std::make_unique<CallState>(threadLimit);
    }
    std::unique_ptr<CallState> state = std::move(idle.back());
    idle.pop_back();
    return state;
  }

  void bind(CallState &state) {
    const Signature &signature = state.signature;
    if (state.plan && signature.numbers == state.boundTo.numbers &&
        signature.form == state.boundTo.form)
      return;
    state.plan = nullptr;
    auto plan = plans.planFor(signature, state.threads);
    state.frame.bind(plan->plan, signature.numbers);
    state.boundTo = signature;
    state.plan = std::move(plan);
  }

  const int threadLimit;
  std::mutex idleMutex;
  std::vector<std::unique_ptr<CallState>> idle;
};

Module::Module(std::shared_ptr<Implementation> implementation)
    : implementation(std::move(implementation)) {}

Module Module::load(const std::filesystem::path &path, const Options &options) {
  Program program = importModel(path);
  return withPlace(path.string(), [&] {
    return Module(std::make_shared<Implementation>(path.filename().string(), program, options));
  });
}

Datum Module::call(std::span<const Datum> inputs) const {
  return implementation->withPlan(inputs, [](CallState &state) {
    state.runIntoFresh(state.results);
    Tensor *next = state.results.data();
    return instantiate(state.plan->result, state.signature.numbers, next);
  });
}

std::vector<Tensor> Module::run(std::span<const Tensor> inputs) const {
  return implementation->withPlan(inputs, [](CallState &state) {
    std::vector<Tensor> results;
    state.runIntoFresh(results);
    return results;
  });
}

void Module::runInto(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  implementation->withPlan(inputs, [&](CallState &state) {
    checkOutputs(state.frame, inputs, outputs);
    state.outputs.clear();
    for (const Tensor &output : outputs)
      state.outputs.push_back(output.data);
    state.frame.run(state.signature.addresses, state.outputs);
  });
}

std::string Module::explain(std::span<const Datum> inputs, std::string_view stage) const {
  if (std::vector known = stages(); !stage.empty() && std::ranges::count(known, stage) == 0)
    fail("unknown stage '{}'; the stages are {}", stage, fmt::join(known, ", "));
  return withPlace(implementation->name, [&] {
    Signature signature;
    signature.read(implementation->arguments, inputs);
    return implementation->plans.explain(signature, stage);
  });
}

std::vector<std::string> Module::stages() {
  std::vector<std::string> names{"import", "specialize"};
  for (const NamedPass &pass : pipeline()) {
    std::erase(names, pass.name);
    names.emplace_back(pass.name);
  }
  names.insert(names.end(), codeFormats().begin(), codeFormats().end());
  return names;
}

const std::vector<Parameter> &Module::parameters() const { return implementation->parameters; }
Statistics Module::statistics() const { return implementation->plans.statistics(); }

} // namespace fusejit
