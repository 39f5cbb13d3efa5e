// A convolution gives a view of channels-last memory. What follows it moves ahead of that view:
//
//   %y : Float(1, 64, 56, 56) = fj::view[map=(d0, d2, d3, d1)](%x)
//   %z : Float(1, 64, 56, 56) = fj::exp(%y)
// becomes
//   %e : Float(1, 56, 56, 64) = fj::exp(%x)
//   %z : Float(1, 64, 56, 56) = fj::view[map=(d0, d2, d3, d1)](%e)
//
// The next convolution's own view cancels it.

#include "Rewriting.h"

#include "fusejit/Ops/Strides.h"
#include "fusejit/Ops/Views.h"
#include "fusejit/Transforms/Passes.h"

#include <algorithm>

namespace fusejit {
namespace {

/// Along a shorter dimension, vectors would be mostly empty.
constexpr int64_t shortestInnermost = 8;

/// The tensor that some views start from, and the offset in it of the element `at`.
struct Origin {
  Value *tensor;
  Index offset;
};

Origin originOf(Value *value, Indices at) {
  for (; isPrimitive(value, Primitive::View); value = value->node()->input(0))
    at = applyMap(value->node()->indices("map"), at);
  return {value, linearize(at, value->strides())};
}

/// The tensor whose elements the node visits.
const Value *sweptBy(const Node &node) {
  return primitiveOf(node) == Primitive::Reduce ? node.input(0) : node.output();
}

class LayoutCarrier {
public:
  LayoutCarrier(Graph &graph, const PassContext &context)
      : graph(graph), context(context), statics(findStaticValues(graph)) {}

  void run() {
    for (Node *node : graph.nodes()) {
      auto primitive = primitiveOf(*node);
      if (!primitive || isVirtual(*node) || primitive == Primitive::Matmul ||
          statics.contains(node->output()))
        continue;
      if (mapOpOf(*node) == ScalarOp::Copy)
        dropIfInOrder(*node);
      else if (auto dim = betterInnermost(*node))
        moveLast(*node, *dim);
    }
  }

private:
  /// A copy asks for a layout, which its operand may have by now. That of a concatenation also
  /// keeps its seams out of the readers' loops.
  void dropIfInOrder(Node &copy) const {
    const Indices &sizes = copy.output()->sizes();
    Indices at = coordinatesOf(sizes);
    auto [tensor, offset] = originOf(copy.input(0), at);
    if (offset == linearize(at, contiguousStrides(sizes)) && !isVirtual(*tensor->node()) &&
        !isPrimitive(tensor, Primitive::Concat))
      copy.output()->replaceAllUsesWith(copy.input(0));
  }

  /// The dimension along which most computed operands are contiguous, unless it is the last.
  std::optional<size_t> betterInnermost(const Node &node) const {
    const Indices &sizes = sweptBy(node)->sizes();
    Primitive primitive = *primitiveOf(node);
    std::vector<int> votes(sizes.size());
    for (Value *operand : std::span(node.inputs())
                              .first(primitive == Primitive::Gather ? 1 : node.inputs().size())) {
      const Value *base = baseOf(operand);
      if (!primitiveOf(*base->node()) || isVirtual(*base->node()) || statics.contains(base) ||
          (primitive == Primitive::Map && operand->sizes() != sizes))
        continue;
      Index offset =
          originOf(operand, primitive == Primitive::Gather ? node.indices("map")
                                                           : coordinatesOf(operand->sizes()))
              .offset;
      for (size_t dim = 0; dim < sizes.size(); ++dim)
        votes[dim] +=
            offset.coefficient({Variable::Kind::Coordinate, static_cast<int>(dim)}) == Index(1);
    }
    auto best = std::ranges::max_element(votes);
    size_t dim = best - votes.begin();
    if (best == votes.end() || *best == 0 || product(std::span(sizes).subspan(dim + 1)) == 1 ||
        context.assumptions.hint(sizes[dim]) < shortestInnermost)
      return std::nullopt;
    return dim;
  }

  void moveLast(Node &node, size_t innermost) const {
    Builder builder(&node, context.assumptions);
    builder.place = node.place;
    size_t rank = node.output()->rank();
    std::vector<size_t> order = rowMajor(rank);
    std::vector<size_t> newPlace = order;
    auto offset = static_cast<ptrdiff_t>(innermost);
    std::rotate(order.begin() + offset, order.begin() + offset + 1, order.end());
    std::rotate(newPlace.begin() + offset, newPlace.end() - 1, newPlace.end());

    Indices sizes;
    for (size_t dim : order)
      sizes.push_back(node.output()->sizes()[dim]);
    bool gathers = primitiveOf(node) == Primitive::Gather;
    std::vector<Expr> operands;
    for (Value *input : node.inputs()) {
      Expr operand{&builder, input};
      if (operand.rank() > 0 && !(gathers && operands.empty())) {
        while (operand.rank() < rank)
          operand = unsqueeze(operand, 0);
        operand = permute(operand, order);
      }
      operands.push_back(operand);
    }
    std::vector<std::pair<std::string, Attribute>> attributes;
    if (node.has("op"))
      attributes.emplace_back("op", Datum(node.string("op")));
    if (node.has("dim"))
      attributes.emplace_back("dim", Datum(static_cast<int64_t>(newPlace[node.integer("dim")])));
    if (node.has("dims")) {
      Indices dims;
      for (size_t dim = 0; dim < rank; ++dim)
        if (std::ranges::contains(node.indices("dims"), Index(static_cast<int64_t>(order[dim]))))
          dims.emplace_back(static_cast<int64_t>(dim));
      attributes.emplace_back("dims", std::move(dims));
    }
    if (gathers) {
      Indices moved = coordinatesOf(sizes);
      Indices before;
      for (size_t dim : newPlace)
        before.push_back(moved[dim]);
      attributes.emplace_back("map", applyMap(node.indices("map"), before));
    }
    Expr result =
        builder.create(node.kind(), operands, node.output()->dtype(), sizes, std::move(attributes));
    node.output()->replaceAllUsesWith(permute(result, newPlace).value);
  }

  Graph &graph;
  const PassContext &context;
  std::unordered_set<const Value *> statics;
};

} // namespace

void carryLayouts(Graph &graph, const PassContext &context) { LayoutCarrier(graph, context).run(); }

} // namespace fusejit
