// The hoisted work and the loop go under one test that the loop runs at all, so that a loop of no
// trips still computes and raises nothing.
//
//   for i in range(len(xs)):              if len(xs) > 0:
//     h = cell(linear(xs[i], w), h)   =>    ys = linear(xs, w)
//                                           for i in range(len(xs)):
//                                             h = cell(ys[i], h)

#include "fusejit/Ops/Nodes.h"
#include "fusejit/Transforms/AliasAnalysis.h"
#include "fusejit/Transforms/ProgramPasses.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace fusejit {
namespace {

bool isZero(const Value *value) {
  return constantOf(value) && identical(*constantOf(value), int64_t{0});
}

/// The tensor whose first dimension `list` unbinds.
Value *unbound(const Value *list) {
  const Node &node = *list->node();
  bool alongFirst =
      node.is("aten::unbind") &&
      (node.inputs().size() == 1 || (node.inputs().size() == 2 && isZero(node.input(1))));
  return alongFirst ? node.input(0) : nullptr;
}

/// The tensor whose first size `count` is.
Value *measured(const Value *count) {
  const Node &node = *count->node();
  if (node.is("aten::size") && node.inputs().size() == 2 && isZero(node.input(1)))
    return node.input(0);
  if (node.is("aten::len") && node.inputs().size() == 1)
    return unbound(node.input(0)) ? unbound(node.input(0)) : node.input(0);
  return nullptr;
}

class Hoister {
public:
  Hoister(Node &loop, const AliasAnalysis &aliases, std::vector<Node *> &dead)
      : loop(loop), graph(loop.graph()), body(*loop.blocks()[0]), aliases(aliases),
        written(aliases.writtenBy(loop)), dead(dead) {}

  void run() {
    for (Node *node : body.nodes()) {
      if (mayRaiseItself(*node))
        break;
      if (node->outputs().size() != 1 || !isPure(*node))
        continue;
      if (std::ranges::all_of(node->inputs(),
                              [&](const Value *input) { return isInvariant(input); }))
        visitInvariant(*node);
      else if (Value *sequence = projectedSequence(*node))
        project(*node, sequence);
    }
  }

private:
  static bool mayRaiseItself(const Node &node) {
    bool raises = node.is("prim::RaiseException");
    for (const Block *block : node.blocks())
      walk(*block, [&](const Node *inner) { raises |= inner->is("prim::RaiseException"); });
    return raises;
  }

  /// A result that is written must be a new one in each trip.
  bool isPure(const Node &node) const {
    return OpRegistry::builtin().knows(node.kind()) && aliases.writtenBy(node).empty() &&
           !aliases.isWritten(node.output());
  }

  bool isInvariant(const Value *value) const {
    auto isWrittenHere = [&](size_t location) { return written.contains(location); };
    if (aliases.isWrittenAtAnyTime(value) ||
        std::ranges::any_of(aliases.locationsOf(value), isWrittenHere))
      return false;
    return value->node()->block() != &body || value->node()->is(kinds::constant) ||
           invariants.contains(value);
  }

  /// Views, numbers and whatever follows from weights alone cost a plan nothing, and it folds and
  /// packs weights only if it sees them. They move only as copies, for what does cost.
  void visitInvariant(Node &node) {
    auto varies = [&](const Value *input) {
      return !input->node()->is(kinds::constant) &&
             (!invariants.contains(input) || invariants.at(input));
    };
    bool isSize = node.is("onnx::Shape") || node.is("onnx::Size");
    invariants[node.output()] = !isSize && std::ranges::any_of(node.inputs(), varies);
    auto isViewed = [&](const Value *input) {
      return aliases.setOf(input) == aliases.setOf(node.output());
    };
    bool readsTensor = std::ranges::any_of(
        node.inputs(), [&](const Value *input) { return aliases.setOf(input) && varies(input); });
    if (readsTensor && !isSize && aliases.isTensor(node.output()) &&
        std::ranges::none_of(node.inputs(), isViewed))
      replace(node, outside(node.output()));
  }

  /// For a linear layer on step i of a sequence that the loop goes through whole, that sequence.
  Value *projectedSequence(const Node &node) const {
    if ((!node.is("aten::linear") && !node.is("aten::mm")) || node.inputs().size() < 2 ||
        node.has("keywords") ||
        !std::all_of(node.inputs().begin() + 1, node.inputs().end(),
                     [&](const Value *v) { return isInvariant(v); }))
      return nullptr;
    const Node &step = *node.input(0)->node();
    if (step.inputs().size() < 2 || step.inputs().back() != body.inputs()[0] ||
        aliases.isWritten(step.input(0)))
      return nullptr;
    Value *sequence = step.is("aten::__getitem__")                       ? unbound(step.input(0))
                      : step.is("aten::select") && isZero(step.input(1)) ? step.input(0)
                                                                         : nullptr;
    // A loop that can stop early might not need all of it.
    const Datum *continues = constantOf(body.outputs()[0]);
    return sequence == measured(loop.input(0)) && continues && identical(*continues, true)
               ? sequence
               : nullptr;
  }

  void project(Node &node, Value *sequence) {
    std::vector<Value *> operands{sequence};
    for (Value *input : std::span(node.inputs()).subspan(1))
      operands.push_back(outside(input));
    Value *all = insert(node.is("aten::mm") ? "aten::matmul" : node.kind(), operands, guardedLoop(),
                        node.place);
    Value *first = graph.createConstant(int64_t{0})->insertBefore(&node)->output();
    Node *step = node.input(0)->node();
    if (!std::ranges::contains(dead, step))
      dead.push_back(step);
    replace(node, insert("aten::select", {all, first, body.inputs()[0]}, &node, node.place));
  }

  Value *insert(const std::string &kind, const std::vector<Value *> &inputs, Node *before,
                const std::string &place) const {
    Node *node = graph.create(kind, inputs)->insertBefore(before);
    node->place = place;
    return node->addOutput({});
  }

  void replace(Node &node, Value *replacement) {
    node.output()->replaceAllUsesWith(replacement);
    dead.push_back(&node);
  }

  /// An invariant value, or its copy before the loop.
  Value *outside(Value *value) {
    auto isMissing = [&](Value *needed) {
      return needed->node()->block() == &body && !copies.contains(needed);
    };
    for (std::vector pending{value}; !pending.empty();) {
      const Node &node = *pending.back()->node();
      auto input = std::ranges::find_if(node.inputs(), isMissing);
      if (!isMissing(pending.back()))
        pending.pop_back();
      else if (input != node.inputs().end())
        pending.push_back(*input);
      else
        graph.createClone(node, copies)->insertBefore(guardedLoop());
    }
    return copies.contains(value) ? copies.at(value) : value;
  }

  /// The loop, once it is inside the test that it runs.
  Node *guardedLoop() {
    if (std::exchange(guarded, true))
      return &loop;
    Value *zero = graph.createConstant(int64_t{0})->insertBefore(&loop)->output();
    Value *hasTrips = insert("aten::gt", {loop.input(0), zero}, &loop, loop.place);
    Value *runs = insert("aten::__and__", {hasTrips, loop.input(1)}, &loop, loop.place);
    hasTrips->type = runs->type = {Type::Kind::Bool};
    Node *test = graph.create("prim::If", {&runs, 1})->insertAfter(&loop);
    std::array sides{test->addBlock(), test->addBlock()};
    for (Value *result : loop.outputs()) {
      result->replaceAllUsesWith(test->addOutput(result->type));
      sides[0]->addOutput(result);
      sides[1]->addOutput(loop.input(result->index() + 2));
    }
    loop.moveBefore(sides[0]->returnNode());
    return &loop;
  }

  Node &loop;
  Graph &graph;
  const Block &body;
  const AliasAnalysis &aliases;
  std::set<size_t> written;
  /// The body's invariant values, and whether each depends on more than constants.
  std::unordered_map<const Value *, bool> invariants;
  ValueMap copies;
  bool guarded = false;

  /// Kept until the end, since the analysis knows values by their addresses.
  std::vector<Node *> &dead;
};

/// A loop that only counted a list's items now needs no list.
void countWithoutUnbinding(Node &length) {
  Value *list = length.input(0);
  Value *sequence = unbound(list);
  if (!sequence || list->uses().size() > 1 || list->node()->next() != &length)
    return;
  length.setInput(0, sequence);
  list->node()->destroy();
}

} // namespace

void hoistLoopInvariants(Graph &graph) {
  std::vector<Node *> loops;
  walk(graph.block(), [&](Node *node) {
    if (node->is("prim::Loop"))
      loops.push_back(node);
    else if (node->has("Subgraph"))
      hoistLoopInvariants(node->subgraph());
  });
  if (loops.empty())
    return;
  AliasAnalysis aliases(graph);
  std::vector<Node *> dead;
  // Inner loops first, so that they never see the values that an outer one adds.
  for (Node *loop : std::views::reverse(loops))
    Hoister(*loop, aliases, dead).run();
  for (Node *node : std::views::reverse(dead))
    if (!node->output()->hasUses())
      node->destroy();
  for (const Node *loop : loops)
    if (Node *count = loop->input(0)->node(); count->is("aten::len") && count->inputs().size() == 1)
      countWithoutUnbinding(*count);
}

} // namespace fusejit
