#include "fusejit/Runtime/Plan.h"

#include "fusejit/IR/Evaluator.h"
#include "fusejit/IR/Primitives.h"
#include "fusejit/Runtime/Frame.h"
#include "fusejit/Runtime/MemoryPlanner.h"
#include "fusejit/Support/WeightArena.h"

#include <algorithm>
#include <set>

namespace fusejit {
namespace {

using Home = Slot::Home;

/// A wave keeps all its steps' operands alive at once.
constexpr size_t widestWave = 8;

std::map<int, PlanStep::Site> sitesOf(const Graph &group) {
  std::map<int, PlanStep::Site> sites;
  int position = 0;
  for (const Node *node : group.nodes()) {
    if (auto op = mapOpOf(*node); op && canFail(*op, node->output()->dtype()))
      sites[position] = {*op, node->place};
    ++position;
  }
  return sites;
}

Slot slotFor(const Value *value, Home home, size_t which) {
  return {home, which, value->dtype(), value->sizes(), value->strides()};
}

std::vector<int> findLayoutSymbols(const Plan &plan) {
  std::set<int> found;
  auto add = [&](const Indices &indices) {
    for (const Index &index : indices)
      for (Variable symbol : index.variables())
        found.insert(symbol.id);
  };
  for (const Slot &slot : plan.slots)
    for (const Indices &indices : {slot.sizes, slot.strides, {slot.offset}})
      add(indices);
  for (const PlanStep &step : plan.steps) {
    if (step.kernel)
      add({step.kernel->items, step.kernel->scratchBytes, step.kernel->work});
    if (step.recurrence)
      found.insert(step.recurrence->body->layoutSymbols.begin(),
                   step.recurrence->body->layoutSymbols.end());
  }
  return {found.begin(), found.end()};
}

class Planner {
public:
  Planner(const Graph &graph, const Assumptions &assumptions, ConstantStore &store,
          Threads &threads)
      : graph(graph), assumptions(assumptions), store(store), threads(threads) {}

  Plan run(Compiler &compiler) {
    std::vector<const Graph *> groups;
    for (const Node *node : graph.nodes())
      if (node->is(kinds::fusionGroup))
        groups.push_back(&node->subgraph());
    auto kernels = compiler.compile(groups, assumptions, threads);
    auto kernel = kernels.begin();

    for (const Value *input : graph.inputs())
      define(input, slotFor(input, Home::Input, input->index()));
    for (size_t i = 0; i < graph.outputs().size(); ++i)
      require(returned.emplace(baseOf(graph.outputs()[i]), i).second, "outputs are materialised");
    for (const Node *node : graph.nodes()) {
      if (const Tensor *tensor = node->is(kinds::constant) ? tensorOf(node->output()) : nullptr)
        defineConstant(node->output(), *tensor);
      else if (primitiveOf(*node) == Primitive::View)
        defineView(*node);
      else if (node->is(kinds::fusionGroup))
        addGroup(*node, *kernel++, compiler);
      else if (node->is(kinds::recurrence))
        addStep(*node, {.recurrence = planRecurrence(*node, compiler)});
      else
        addStep(*node, {.native = node->is(kinds::native) ? compiler.stepFor(*node)
                                                          : nativeStepFor(*node)});
    }
    for (const Value *output : graph.outputs())
      plan.outputs.push_back(numbers.at(output));

    std::vector<size_t> blocks = assignBlocks(lifetimes);
    for (Slot &slot : plan.slots)
      if (slot.home == Home::Arena) {
        slot.which = blocks[slot.which];
        plan.blocks = std::max(plan.blocks, slot.which + 1);
      }
    plan.layoutSymbols = findLayoutSymbols(plan);
    return std::move(plan);
  }

private:
  uint32_t define(const Value *value, Slot slot) {
    plan.slots.push_back(std::move(slot));
    return numbers[value] = plan.slots.size() - 1;
  }
  const Slot &slotOf(const Value *value) const { return plan.slots[numbers.at(value)]; }

  void defineConstant(const Value *value, const Tensor &tensor) {
    define(value, slotFor(value, Home::Constant, plan.constants.size()));
    plan.constants.push_back(tensor);
  }

  void defineView(const Node &view) {
    const Slot &base = slotOf(view.input(0));
    auto layout = stridedLayoutOf(view, base.strides);
    require(layout.has_value(), "a view outside a group is strided");
    define(view.output(),
           {base.home, base.which, base.dtype, view.output()->sizes(), layout->strides,
            base.offset + layout->offset, base.whole.value_or(numbers.at(view.input(0)))});
  }

  Recurrence planRecurrence(const Node &node, Compiler &compiler) const {
    for (const Value *input : node.inputs())
      require(isContiguous(input->sizes(), slotOf(input).strides),
              "a recurrence takes contiguous tensors");
    return {std::make_shared<const Plan>(
                Planner(node.subgraph(), assumptions, store, threads).run(compiler)),
            static_cast<size_t>(node.integer("sequences")), node.integer("reverse") != 0};
  }

  bool canFold(const Node &node) const {
    return std::ranges::all_of(node.inputs(),
                               [&](const Value *v) { return slotOf(v).home == Home::Constant; }) &&
           std::ranges::none_of(node.outputs(),
                                [&](const Value *v) { return returned.contains(v); }) &&
           std::ranges::none_of(node.subgraph().nodes(),
                                [](const Node *n) { return usesSymbols(*n); });
  }

  void addGroup(const Node &node, std::shared_ptr<const CompiledKernel> kernel,
                const Compiler &compiler) {
    if (kernel)
      addStep(node, {.kernel = std::move(kernel), .sites = sitesOf(node.subgraph())});
    else
      addStep(node, {.native = compiler.stepFor(node)});
  }

  void addStep(const Node &node, PlanStep step) {
    step.inputCount = node.inputs().size();
    if (step.kernel && canFold(node))
      return fold(node, std::move(step));
    step.summary = summarize(node);
    step.joinsWave =
        step.kernel && !plan.steps.empty() && plan.steps.back().kernel && waveSize < widestWave &&
        std::ranges::none_of(
            node.inputs(), [&](Value *input) { return writtenInWave.contains(baseOf(input)); });
    if (!step.joinsWave) {
      ++now;
      waveSize = 0;
      writtenInWave.clear();
    }
    ++waveSize;
    writtenInWave.insert(node.outputs().begin(), node.outputs().end());
    for (const Value *input : node.inputs()) {
      step.slots.push_back(numbers.at(input));
      if (slotOf(input).home == Home::Arena)
        lifetimes[slotOf(input).which].lastStep = now;
    }
    for (const Value *output : node.outputs()) {
      if (returned.contains(output)) {
        step.slots.push_back(define(output, slotFor(output, Home::Output, returned[output])));
        continue;
      }
      step.slots.push_back(define(output, slotFor(output, Home::Arena, lifetimes.size())));
      lifetimes.push_back(
          {now, now, assumptions.hint(product(output->sizes()) * byteSize(output->dtype()))});
    }
    plan.steps.push_back(std::move(step));
  }

  void fold(const Node &node, PlanStep step) {
    auto fresh = std::make_shared<FoldedGroup>(FoldedGroup{step.kernel});
    fresh->onlyMoves =
        node.inputs().size() == 1 && node.outputs().size() == 1 &&
        std::ranges::all_of(node.subgraph().nodes(), [](const Node *inner) {
          return primitiveOf(*inner) == Primitive::View || mapOpOf(*inner) == ScalarOp::Copy;
        });
    std::vector<const void *> key{step.kernel.get()};
    for (const Value *input : node.inputs())
      key.push_back(fresh->inputs.emplace_back(plan.constants[slotOf(input).which]).data);
    std::shared_ptr<const FoldedGroup> group = store[key].lock();
    if (!group) {
      runAlone(node, std::move(step), *fresh);
      store[key] = group = fresh;
    }
    for (const Value *output : node.outputs())
      defineConstant(output, group->outputs[output->index()]);
    plan.folded.push_back(std::move(group));
  }

  /// Computes `group.outputs` by a plan of this one step.
  void runAlone(const Node &node, PlanStep step, FoldedGroup &group) const {
    Plan alone{.constants = group.inputs};
    std::vector<void *> addresses;
    for (const Value *input : node.inputs())
      alone.slots.push_back(slotFor(input, Home::Constant, alone.slots.size()));
    for (const Value *output : node.outputs()) {
      alone.slots.push_back(slotFor(output, Home::Output, output->index()));
      AllocatorScope scope(arena.allocator());
      group.outputs.push_back(Tensor::empty(output->dtype(), evaluate(output->sizes(), {})));
      addresses.push_back(group.outputs.back().data);
    }
    while (step.slots.size() < alone.slots.size())
      step.slots.push_back(step.slots.size());
    alone.steps.push_back(std::move(step));
    Frame frame(threads);
    frame.bind(alone, {});
    frame.run({}, addresses);
  }

  const Graph &graph;
  const Assumptions &assumptions;
  ConstantStore &store;
  Threads &threads;
  WeightArena arena;
  Plan plan;
  std::unordered_map<const Value *, uint32_t> numbers;
  std::unordered_map<const Value *, size_t> returned;
  /// Until blocks are assigned, an arena slot's `which` is its position here.
  std::vector<Lifetime> lifetimes;
  /// Lifetimes count waves, so that the steps of one share no memory.
  size_t now = 0;
  size_t waveSize = 0;
  std::set<const Value *> writtenInWave;
};

} // namespace

Plan buildPlan(const Graph &graph, const Assumptions &assumptions, Compiler &compiler,
               ConstantStore &store, Threads &threads) {
  std::erase_if(store, [](const auto &entry) { return entry.second.expired(); });
  return Planner(graph, assumptions, store, threads).run(compiler);
}

} // namespace fusejit
