#include "Routine.h"

#include "LiveValues.h"
#include "Regions.h"
#include "RuntimeNode.h"

#include "fusejit/Ops/Nodes.h"
#include "fusejit/Support/Containers.h"

#include <algorithm>

namespace fusejit {
namespace {

/// Each split looks at all the nodes after it. So that the time stays within n log n, what is left
/// after this many in a row is halved, if it is long.
constexpr size_t mostSplitsInARow = 16;
constexpr size_t fewestNodesToHalve = 1024;

SpecializeOptions keepingAliases(SpecializeOptions options) {
  options.keepsAliases = true;
  return options;
}

} // namespace

/// Consecutive nodes of a block: one region, until that is split.
class Stretch {
public:
  /// Null if there is nothing to run.
  static std::unique_ptr<Stretch> of(const Routine &routine, std::span<Node *const> nodes,
                                     size_t splitsBefore = 0) {
    if (std::ranges::all_of(nodes, [](const Node *node) { return node->is(kinds::constant); }))
      return nullptr;
    return std::make_unique<Stretch>(routine, regionOf(routine.graph, {nodes.begin(), nodes.end()}),
                                     splitsBefore);
  }

  Stretch(const Routine &routine, const Region &region, size_t splitsBefore)
      : routine(routine), splitsBefore(splitsBefore),
        plans(routine.engine, region, keepingAliases(routine.engine.specializing)) {
    auto slotsOf = [&](const std::vector<Value *> &values) {
      std::vector<size_t> slots(values.size());
      std::ranges::transform(values, slots.begin(),
                             [&](const Value *value) { return routine.slotOf(value); });
      return slots;
    };
    inputs = slotsOf(region.inputs);
    outputs = slotsOf(region.outputs);
    released = slotsOf(lastUsedIn(region));
  }

  /// A block is split from the front, so the chain of `after` is as long as the block.
  ~Stretch() {
    for (std::unique_ptr<Split> next = std::move(owned); next && next->after;)
      next = std::move(next->after->owned);
  }

  static void run(Stretch *stretch, Task &task, Environment &values) {
    while (stretch) {
      const Split *split = stretch->split;
      if (!split && stretch->tryWhole(task, values))
        return;
      split = stretch->split;
      run(split->before.get(), task, values);
      split->node.run(task, values);
      run(split->between.get(), task, values);
      stretch = split->after.get();
    }
  }

  static std::string explain(Stretch *stretch, std::string_view stage) {
    std::string text;
    for (; stretch && stretch->split; stretch = stretch->split.load()->after.get())
      text += explain(stretch->split.load()->before.get(), stage) +
              stretch->split.load()->node.explain(stage) +
              explain(stretch->split.load()->between.get(), stage);
    return stretch ? text + stretch->plans.explainNewest(stage).value_or("# not yet run\n") : text;
  }

private:
  struct Split {
    Split(const Routine &routine, std::span<Node *const> nodes, size_t position,
          NeedsRuntime::Reason reason, size_t inARow)
        : before(of(routine, nodes.first(position))), node(routine, *nodes[position], reason) {
      std::span rest = nodes.subspan(position + 1);
      size_t half =
          inARow >= mostSplitsInARow && rest.size() >= fewestNodesToHalve ? rest.size() / 2 : 0;
      between = of(routine, rest.first(half));
      after = of(routine, rest.subspan(half), half > 0 ? 0 : inARow);
    }
    std::unique_ptr<Stretch> before;
    RuntimeNode node;
    std::unique_ptr<Stretch> between, after;
  };

  bool tryWhole(Task &task, Environment &values) {
    Binding &binding = task.bench.bindingFor(plans);
    binding.signature.clear();
    binding.signature.shown = shown;
    binding.signature.showsOnlyNumbers = true;
    auto open = plans.formsKeepChanging() ? Signature::Open::None : Signature::Open::Steady;
    for (size_t slot : inputs)
      binding.signature.add(values[slot], open);
    const GuardedPlan *plan = nullptr;
    try {
      plan = &binding.bind(plans);
    } catch (const NeedsRuntime &needs) {
      // ONNX's ops take shapes as tensors. One that comes from outside need not split the region.
      if (uint64_t bit = binding.signature.bitFor(needs);
          bit && needs.node->kind().starts_with("onnx::")) {
        shown |= bit;
        return tryWhole(task, values);
      }
      splitAt(needs);
      return false;
    }
    std::vector<Abstract> &results = task.bench.results;
    runRegion(task, binding, *plan, results);
    for (size_t i = 0; i < outputs.size(); ++i)
      values[outputs[i]] = std::move(results[i]);
    for (size_t slot : released)
      values[slot] = None();
    return true;
  }

  void splitAt(const NeedsRuntime &needs) {
    std::scoped_lock lock(mutex);
    if (owned)
      return;
    std::span nodes = plans.region.nodes;
    size_t position = std::ranges::find(nodes, needs.node) - nodes.begin();
    require(position < nodes.size(), "the node that needs the runtime is the region's own");
    owned = std::make_unique<Split>(routine, nodes, position, needs.reason, splitsBefore + 1);
    split = owned.get();
  }

  const Routine &routine;
  size_t splitsBefore;
  PlanCache plans;
  std::vector<size_t> inputs, outputs, released;
  /// As in Signature::shown.
  std::atomic<uint64_t> shown = 0;
  std::mutex mutex;
  std::unique_ptr<Split> owned;
  std::atomic<const Split *> split = nullptr;
};

Body::Body(const Routine &routine, const Block &block)
    : whole(Stretch::of(routine, block.nodes())), outputs(routine.operandsOf(block.outputs())) {
  for (const Value *input : block.inputs())
    inputs.push_back(routine.slotOf(input));
}

Body::~Body() = default;

void Body::run(Task &task, Environment &values, std::vector<Abstract> &passed) const {
  for (size_t i = 0; i < inputs.size(); ++i)
    values[inputs[i]] = std::move(passed[i]);
  Stretch::run(whole.get(), task, values);
  passed.clear();
  for (const Operand &output : outputs)
    passed.push_back(output.in(values));
}

std::string Body::explain(std::string_view stage) const {
  return Stretch::explain(whole.get(), stage);
}

Routine::Routine(Engine &engine, const Graph &graph) : engine(engine), graph(graph) {
  auto number = [&](const std::vector<Value *> &values) {
    for (const Value *value : values)
      slots.emplace(value, slots.size());
  };
  number(graph.inputs());
  walk(graph.block(), [&](const Node *node) {
    if (!node->is(kinds::constant))
      number(node->outputs());
    for (const Block *block : node->blocks())
      number(block->inputs());
  });
  body = std::make_unique<Body>(*this, graph.block());
}

Routine::~Routine() = default;

std::vector<Operand> Routine::operandsOf(std::span<Value *const> values) const {
  std::vector<Operand> operands;
  for (const Value *value : values)
    if (const Datum *datum = constantOf(value); datum && !tensorsOf(*datum).empty()) {
      std::scoped_lock lock(engine.compileMutex);
      engine.weights.keep(*datum);
    }
  for (const Value *value : values)
    operands.push_back(value->node()->is(kinds::constant)
                           ? Operand{std::nullopt, liveConstant(valueOfConstant(*value->node()))}
                           : Operand{slotOf(value)});
  return operands;
}

std::vector<Abstract> Routine::run(Task &task, std::vector<Abstract> arguments) const {
  Environment values(slots.size());
  body->run(task, values, arguments);
  return arguments;
}

std::string Routine::explain(std::string_view stage) const { return body->explain(stage); }

} // namespace fusejit
