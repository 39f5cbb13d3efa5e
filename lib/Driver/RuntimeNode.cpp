#include "RuntimeNode.h"

#include "ListOps.h"
#include "LiveValues.h"
#include "NativeCalls.h"
#include "Regions.h"

#include "fusejit/Ops/Nodes.h"

#include <algorithm>

namespace fusejit {

using Reason = NeedsRuntime::Reason;

namespace {

/// As far as PyTorch checks it: only for tensors without gaps.
bool overlapsPartly(const Tensor &a, const Tensor &b) {
  auto isDense = [](const Tensor &x) {
    return x.extent().second - x.extent().first == x.numel() * byteSize(x.dtype);
  };
  auto sameWalk = [&] {
    return a.extent() == b.extent() &&
           (a.strides == b.strides || (a.isContiguous() && b.isContiguous()));
  };
  return mayOverlap(a, b) && isDense(a) && isDense(b) && !sameWalk();
}

} // namespace

void runRegion(Task &task, Binding &binding, const GuardedPlan &plan,
               std::vector<Abstract> &outputs) {
  binding.runIntoFresh(task.call.options);
  ResultSources sources{binding.signature.numbers, binding.signature.objects, binding.results};
  sources.earlier.reserve(plan.result.items.size());
  outputs.clear();
  for (const Pattern &output : plan.result.items)
    outputs.push_back(liveResult(output, sources));
  binding.results.clear();
}

RuntimeNode::RuntimeNode(const Routine &routine, Node &node, Reason reason)
    : node(node), reason(reason), place(placeOf(node)), keywords(keywordsOf(node)),
      inputs(routine.operandsOf(node.inputs())), action(node.is("prim::If")     ? Action::Branch
                                                        : node.is("prim::Loop") ? Action::Loop
                                                        : isWait(node)          ? Action::Wait
                                                                                : Action::Apply) {
  Region region = regionOf(routine.graph, {&node});
  for (const Value *output : node.outputs())
    outputs.push_back(routine.slotOf(output));
  for (const Value *dying : lastUsedIn(region))
    released.push_back(routine.slotOf(dying));
  for (const Value *output : node.outputs())
    if (!output->hasUses())
      released.push_back(routine.slotOf(output));
  for (const Block *block : node.blocks())
    blocks.push_back(std::make_unique<Body>(routine, *block));
  if (node.has("Subgraph"))
    subroutine = std::make_unique<Routine>(routine.engine, node.subgraph());
  if (auto found = routine.engine.hostOps.find(node.kind()); found != routine.engine.hostOps.end())
    host = &found->second;
  if (!OpRegistry::builtin().knows(node.kind()))
    return;
  for (const Value *input : region.inputs)
    regionInputs.push_back(std::ranges::find(node.inputs(), input) - node.inputs().begin());
  region.outputs = node.outputs();
  alone = std::make_unique<PlanCache>(
      routine.engine, region,
      SpecializeOptions{.keepsAliases = true, .changesLayouts = true, .mayDefer = false});
  onCopies = std::make_unique<PlanCache>(
      routine.engine, region, SpecializeOptions{.copiesArguments = true, .mayDefer = false});
}

void RuntimeNode::run(Task &task, Environment &values) const {
  Arguments arguments;
  arguments.reserve(inputs.size());
  for (const Operand &input : inputs)
    arguments.push_back(input.in(values));
  auto define = [&](std::span<const Abstract> results) {
    for (size_t i = 0; i < outputs.size(); ++i)
      values[outputs[i]] = results[i];
  };
  if (action == Action::Branch) {
    bool condition = withPlace(place, [&] { return asCondition(arguments[0]); });
    blocks[condition ? 0 : 1]->run(task, values, arguments);
    define(arguments);
  } else if (action == Action::Loop) {
    loop(task, values, arguments);
    define(std::span(arguments).subspan(1));
  } else {
    Abstract result = action == Action::Wait ? task.wait(arguments.at(0)) : apply(task, arguments);
    // A list or a dict that the runtime has just made may have another length next time.
    if (bool grows = result.isContainer(Type::Kind::List) || result.isContainer(Type::Kind::Dict);
        grows && result.get<Container>().items.use_count() == 1)
      result.get<Container>().items->varies = true;
    withPlace(place, [&] { define(outputsFrom(node, result)); });
  }
  for (size_t slot : released)
    values[slot] = None();
}

void RuntimeNode::loop(Task &task, Environment &values, Arguments &carried) const {
  int64_t trips = withPlace(place, [&] { return asTripCount(carried[0]).constant(); });
  carried.erase(carried.begin());
  auto continues = [&] {
    task.call.options.check();
    return asCondition(carried[0]);
  };
  for (int64_t trip = 0; trip < trips && withPlace(place, continues); ++trip) {
    carried[0] = Index(trip);
    blocks[0]->run(task, values, carried);
  }
}

Abstract RuntimeNode::apply(Task &task, Arguments &arguments) const {
  if (subroutine)
    return task.start(*subroutine, std::move(arguments), /*lazy=*/node.is(kinds::awaitable));
  std::optional<OpRegistry::Call> call;
  std::optional<Abstract> result = withPlace(place, [&]() -> std::optional<Abstract> {
    if (host) {
      task.call.options.check();
      return callHost(arguments);
    }
    if (node.is("prim::awaitable_nowait"))
      return Task::finished(arguments.at(0));
    if (!alone)
      return applyStructural(node, arguments, task.bench.builder().assumptions);
    call = OpRegistry::builtin().resolve(node.kind(), arguments, keywords);
    if (!call->schema().touchesTensors)
      return call->run(task.bench.builder());
    if (call->isNative()) {
      std::vector<Datum> given(call->arguments.size());
      std::ranges::transform(call->arguments, given.begin(), toDatum);
      NativeCall native = nativeCallOn(task.call.workspace.threads);
      return call->runNative(native, given);
    }
    if (reason == Reason::ReadsElements && shown == 0 && !call->inPlace)
      if (auto plain = readElements(arguments))
        return plain;
    return applyListOp(call->schema(), call->arguments, task.call.workspace.threads);
  });
  if (result)
    return std::move(*result);
  if (!call->inPlace)
    return runAlone(task, arguments, *alone);
  Tensor &target = *call->arguments[0].get<LiveTensor>();
  if (call->schema().returns == Schema::Returns::View)
    target = *runAlone(task, arguments, *alone).get<LiveTensor>();
  else
    writeElements(task, arguments, target);
  return call->arguments[0];
}

Abstract RuntimeNode::callHost(const Arguments &arguments) const {
  auto bound = host->schema.bind(arguments, keywords, /*lenient=*/false);
  if (!bound)
    fail("the arguments do not fit {}", host->op.schema);
  std::vector<Datum> given;
  for (size_t i = 0; i < bound->size(); ++i) {
    Datum &value = given.emplace_back(toDatum((*bound)[i]));
    if (i < host->schema.arguments.size() &&
        host->schema.arguments[i].kind == Schema::Argument::Kind::Float && value.is<int64_t>())
      value = static_cast<double>(value.get<int64_t>());
  }
  Datum result;
  try {
    result = host->op.callback(given);
  } catch (const Error &) {
    throw;
  } catch (const std::exception &error) {
    fail("{}", error.what());
  }
  // The callback may keep what it returned, and change it at its next call.
  return Abstract::of(result, /*constant=*/false, [&](const Tensor &tensor) -> Abstract {
    for (const Abstract &argument : *bound)
      if (const auto *live = std::get_if<LiveTensor>(&argument); live && isSameView(**live, tensor))
        return argument;
    return std::make_shared<Tensor>(copyOf(tensor));
  });
}

/// As constants of a throwaway graph, tensors show their elements to the op's one definition.
std::optional<Abstract> RuntimeNode::readElements(const Arguments &arguments) const {
  Graph graph;
  Assumptions assumptions;
  Builder builder(graph.block().returnNode(), assumptions);
  Arguments constants;
  for (const Abstract &argument : arguments)
    constants.push_back(
        Abstract::of(toDatum(argument), /*constant=*/false,
                     [&](const Tensor &tensor) { return builder.constant(tensor); }));
  std::function<bool(const Abstract &)> isPlain = [&](const Abstract &value) {
    return value.is<Container>()
               ? std::ranges::all_of(value.get<Container>().items->values, isPlain)
               : !value.is<TensorObject>();
  };
  try {
    Abstract result = OpRegistry::builtin().resolve(node.kind(), constants, keywords).run(builder);
    return isPlain(result) ? std::optional(result) : std::nullopt;
  } catch (const NeedsRuntime &) {
    return std::nullopt;
  }
}

/// Computes the new elements apart, so that operands may overlap the target in any way.
void RuntimeNode::writeElements(Task &task, const Arguments &arguments, Tensor &target) const {
  withPlace(place, [&] { requireWritable(target); });
  for (const Abstract &operand : arguments)
    if (operand.is<LiveTensor>() && overlapsPartly(*operand.get<LiveTensor>(), target))
      fail("{}: some elements of the input tensor and the written-to tensor refer to a single "
           "memory location",
           place);
  copyElements(*runAlone(task, arguments, *onCopies).get<LiveTensor>(), target);
}

/// Shows the op one more tensor's elements each time that it asks.
const GuardedPlan &RuntimeNode::bindAlone(Binding &binding, const Arguments &arguments,
                                          PlanCache &plans) const {
  for (;;) {
    binding.signature.clear();
    binding.signature.shown = shown;
    for (size_t position : regionInputs)
      binding.signature.add(arguments[position], Signature::Open::All);
    try {
      return binding.bind(plans);
    } catch (const NeedsRuntime &needs) {
      if (binding.signature.bitFor(needs) == 0)
        fail("{}: this use of the op is not supported", place);
      shown |= binding.signature.bitFor(needs);
    }
  }
}

Abstract RuntimeNode::runAlone(Task &task, const Arguments &arguments, PlanCache &plans) const {
  Binding &binding = task.bench.bindingFor(plans);
  const GuardedPlan &plan = bindAlone(binding, arguments, plans);
  if (&plans == onCopies.get()) {
    binding.runIntoFresh(task.call.options);
    return std::make_shared<Tensor>(std::move(binding.results.at(0)));
  }
  std::vector<Abstract> results;
  runRegion(task, binding, plan, results);
  return results.size() == 1 ? results[0]
                             : Abstract::container(Type::Kind::Tuple, std::move(results));
}

std::string RuntimeNode::explain(std::string_view stage) const {
  std::string text = "# at run time: " + place;
  std::ranges::replace(text, '\n', ' ');
  text += '\n';
  for (size_t i = 0; i < blocks.size(); ++i)
    text += fmt::format("# block{0} of {1}\n{2}# end of block{0}\n", i, node.kind(),
                        blocks[i]->explain(stage));
  if (subroutine)
    text +=
        fmt::format("# body of {0}\n{1}# end of {0}\n", node.kind(), subroutine->explain(stage));
  for (PlanCache *plans : {alone.get(), onCopies.get()})
    if (plans)
      text += plans->explainNewest(stage).value_or("");
  return text;
}

} // namespace fusejit
