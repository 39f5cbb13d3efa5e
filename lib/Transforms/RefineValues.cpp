// A boolean carries facts for each of its outcomes, and a branch knows its condition's.
//
//   %n = aten::len(%list)                     %n = aten::len(%list)
//   %bad = aten::ne(%n, 2)                    %bad = aten::ne(%n, 2)
//   prim::If(%bad) { raise }            =>    prim::If(%bad) { raise }
//   %m = aten::len(%list)
//   %y = aten::add(%x, %m)                    %y = aten::add(%x, 2)
//
// A fact is about a quantity that never changes: the length of a list between two writes, not the
// length of the list. So no fact has to be withdrawn. After a write, queries ask about another one.

#include "fusejit/IR/Primitives.h"
#include "fusejit/Transforms/AliasAnalysis.h"
#include "fusejit/Transforms/ProgramPasses.h"

#include <algorithm>
#include <utility>

namespace fusejit {
namespace {

struct Quantity {
  enum class Property : uint8_t { Int, Length, Rank, Size };
  Property property;
  const Value *subject;
  int64_t dim = 0;
  /// Names the last write that may have reached the subject.
  size_t epoch = 0;
  auto operator<=>(const Quantity &) const = default;
};
using Property = Quantity::Property;
using Facts = std::map<Quantity, int64_t>;

/// Each branch copies the facts.
constexpr size_t mostFacts = 128;

struct Outcomes {
  Facts ifTrue, ifFalse;
};

Facts both(Facts a, const Facts &b) {
  if (a.size() + b.size() <= mostFacts)
    a.insert(b.begin(), b.end());
  return a;
}

Facts common(Facts a, const Facts &b) {
  std::erase_if(a, [&](const auto &fact) {
    return !b.contains(fact.first) || b.at(fact.first) != fact.second;
  });
  return a;
}

template <typename T>
std::optional<T> constantAs(const Value *value) {
  const Datum *datum = constantOf(value);
  return datum && datum->is<T>() ? std::optional(datum->get<T>()) : std::nullopt;
}

class Refiner {
public:
  explicit Refiner(Graph &graph) : graph(graph), aliases(graph) {}

  void run() {
    Known known;
    refine(graph.block(), known);
    // Only now, since facts name values by their addresses.
    std::for_each(dead.rbegin(), dead.rend(), [](Node *node) {
      if (std::ranges::none_of(node->outputs(), &Value::hasUses))
        node->destroy();
    });
  }

private:
  /// What holds at one point of a block.
  struct Known {
    Facts facts;
    bool raised = false;
  };

  void refine(const Block &block, Known &known) {
    for (Node *node = block.front(); node; node = node->next()) {
      substitute(*node, known);
      if (node->is("prim::If") && constantAs<bool>(node->input(0)))
        inlineTakenBranch(*node, known);
      else if (node->is("prim::If"))
        refineIf(*node, known);
      else
        refineOther(*node, known);
    }
    substitute(*block.returnNode(), known);
  }

  void refineOther(Node &node, Known &known) {
    known.raised |= node.is("prim::RaiseException");
    // For a loop this comes first, since a later trip sees the writes of an earlier one.
    noteWrites(node);
    // A loop may not run, so nothing that its body learns or raises holds after it.
    for (const Block *block : node.blocks()) {
      Known inside = known;
      refine(*block, inside);
    }
    if (node.has("Subgraph"))
      refineValues(node.subgraph());
    if (node.outputs().size() != 1 || node.has("keywords"))
      return;
    if (auto quantity = queriedBy(node)) {
      quantities.emplace(node.output(), *quantity);
      if (known.facts.contains(*quantity))
        dead.push_back(&node);
    }
    compare(node);
  }

  void noteWrites(const Node &node) {
    for (size_t location : aliases.writtenBy(node))
      epochs[location] = ++writes;
  }

  Quantity quantityOf(const Value *value) const {
    auto found = quantities.find(value);
    return found == quantities.end() ? Quantity{Property::Int, value} : found->second;
  }

  void substitute(Node &node, const Known &known) {
    for (size_t i = 0; i < node.inputs().size() && !known.facts.empty(); ++i)
      if (auto fact = known.facts.find(quantityOf(node.input(i))); fact != known.facts.end())
        node.setInput(i, constantBefore(node, fact->second));
  }

  Value *constantBefore(Node &node, Datum value) {
    dead.push_back(graph.createConstant(std::move(value))->insertBefore(&node));
    return dead.back()->output();
  }

  std::optional<Quantity> queriedBy(const Node &node) {
    if (node.inputs().empty() || aliases.isWrittenAtAnyTime(node.input(0)))
      return std::nullopt;
    const Value *subject = node.input(0);
    Quantity quantity{Property::Length, subject};
    for (size_t location : aliases.locationsOf(subject))
      quantity.epoch = std::max(quantity.epoch, epochs[location]);
    auto position = node.inputs().size() == 2 ? constantAs<int64_t>(node.input(1)) : std::nullopt;
    if ((node.is("aten::size") || node.is("prim::shape")) && node.inputs().size() == 1 &&
        !aliases.isWritten(node.output()))
      shapes.emplace(node.output(), quantity);
    // The list of a tensor's sizes stands for the tensor as it was then.
    bool isShape = shapes.contains(subject);
    if (isShape)
      quantity = shapes.at(subject);
    if (node.is("aten::dim") || (node.is("aten::len") && isShape))
      quantity.property = Property::Rank;
    else if (position && (node.is("aten::size") || (node.is("aten::__getitem__") && isShape)))
      quantity = {Property::Size, quantity.subject, *position, quantity.epoch};
    else if (!node.is("aten::len"))
      return std::nullopt;
    return quantity;
  }

  Outcomes outcomesOf(const Value *value) const {
    auto found = outcomes.find(value);
    return found == outcomes.end() ? Outcomes() : found->second;
  }

  void compare(Node &node) {
    bool negates = node.is("aten::__not__") && node.inputs().size() == 1;
    if (!negates && !((node.is("aten::eq") || node.is("aten::ne")) && node.inputs().size() == 2))
      return;
    const Value *operand = node.input(0);
    const Datum falsehood = false;
    const Datum *constant = negates ? &falsehood : constantOf(node.input(1));
    if (!constant)
      constant = constantOf(std::exchange(operand, node.input(1)));
    if (!constant || !(constant->is<bool>() || constant->is<int64_t>()))
      return;
    bool swaps = node.is("aten::ne");
    if (const Datum *other = constantOf(operand); other && other->index() == constant->index()) {
      node.output()->replaceAllUsesWith(
          constantBefore(node, identical(*other, *constant) != swaps));
      dead.push_back(&node);
      return;
    }
    Outcomes result;
    if (constant->is<bool>()) {
      result = outcomesOf(operand);
      swaps ^= !constant->get<bool>();
    } else if (quantities.contains(operand) || isInt(operand)) {
      result.ifTrue[quantityOf(operand)] = constant->get<int64_t>();
    }
    if (swaps)
      std::swap(result.ifTrue, result.ifFalse);
    outcomes[node.output()] = std::move(result);
  }

  /// A float or a tensor can also equal an int, and must not be replaced by it.
  static bool isInt(const Value *value) {
    return value->type.kind == Type::Kind::Int || value->node()->is("aten::Int");
  }

  void inlineTakenBranch(Node &node, Known &known) {
    const Block &taken = *node.blocks()[*constantAs<bool>(node.input(0)) ? 0 : 1];
    refine(taken, known);
    for (Node *inner : taken.nodes())
      inner->moveBefore(&node);
    for (Value *output : node.outputs())
      output->replaceAllUsesWith(taken.outputs()[output->index()]);
    dead.push_back(&node);
  }

  void refineIf(const Node &node, Known &known) {
    Outcomes condition = outcomesOf(node.input(0));
    std::array sides{known, known};
    // For each location that either side writes, its epoch at the end of that side.
    std::array<std::map<size_t, size_t>, 2> ends;
    for (size_t side = 0; side < 2; ++side) {
      for (size_t location : aliases.writtenBy(node))
        ends[side][location] = epochs[location];
      sides[side].facts = both(known.facts, side == 0 ? condition.ifTrue : condition.ifFalse);
      refine(*node.blocks()[side], sides[side]);
      for (auto &[location, epoch] : ends[side])
        std::swap(epoch, epochs[location]);
    }
    for (const Value *output : node.outputs())
      outcomes[output] = joinOutcomes(node, output->index(), sides);
    if (sides[0].raised != sides[1].raised) {
      size_t survivor = sides[0].raised ? 1 : 0;
      known = std::move(sides[survivor]);
      for (auto [location, epoch] : ends[survivor])
        epochs[location] = epoch;
      return;
    }
    known = {common(sides[0].facts, sides[1].facts), sides[0].raised};
    noteWrites(node);
  }

  /// An outcome has the facts of every side that can give it.
  Outcomes joinOutcomes(const Node &node, size_t output, const std::array<Known, 2> &sides) const {
    auto factsOf = [&](bool outcome) {
      std::optional<Facts> facts;
      for (size_t side = 0; side < 2; ++side) {
        const Value *value = node.blocks()[side]->outputs()[output];
        if (sides[side].raised || constantAs<bool>(value) == !outcome)
          continue;
        Facts own =
            both(sides[side].facts, outcome ? outcomesOf(value).ifTrue : outcomesOf(value).ifFalse);
        facts = facts ? common(std::move(*facts), own) : own;
      }
      return facts.value_or(Facts());
    };
    return {factsOf(true), factsOf(false)};
  }

  Graph &graph;
  AliasAnalysis aliases;
  size_t writes = 0;
  std::unordered_map<size_t, size_t> epochs;
  std::unordered_map<const Value *, Quantity> quantities, shapes;
  std::unordered_map<const Value *, Outcomes> outcomes;
  /// Nodes to remove if they end up unused.
  std::vector<Node *> dead;
};

} // namespace

void refineValues(Graph &graph) { Refiner(graph).run(); }

} // namespace fusejit
