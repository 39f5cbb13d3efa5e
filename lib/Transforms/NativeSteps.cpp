#include "Rewriting.h"

#include "fusejit/Transforms/Passes.h"

#include <algorithm>

namespace fusejit {
namespace {

/// A kernel has one loop body for each piece.
constexpr size_t mostFusedPieces = 16;

/// The operand of a view that only inserts `dim`.
Value *unsqueezed(Value *piece, size_t dim) {
  if (!isPrimitive(piece, Primitive::View) || piece->sizes()[dim] != 1 ||
      !isReshape(*piece->node()))
    return nullptr;
  Indices sizes = piece->sizes();
  sizes.erase(sizes.begin() + static_cast<ptrdiff_t>(dim));
  return piece->node()->input(0)->sizes() == sizes ? piece->node()->input(0) : nullptr;
}

/// Whether the piece is a tensor in memory, or a strided view of one.
bool isAddressable(const Value *piece) {
  const Node &node = *piece->node();
  if (!isVirtual(node))
    return true;
  return primitiveOf(node) == Primitive::View && !isVirtual(*node.input(0)->node()) &&
         stridedLayoutOf(node, node.input(0)->strides());
}

bool liesContiguously(const Value *tensor) {
  const Node &node = *tensor->node();
  return isAddressable(tensor) &&
         isContiguous(tensor->sizes(),
                      isVirtual(node) ? stridedLayoutOf(node, node.input(0)->strides())->strides
                                      : tensor->strides());
}

void copyInputsUnless(Node &node, bool (*usable)(const Value *)) {
  for (size_t i = 0; i < node.inputs().size(); ++i)
    if (!usable(node.input(i)))
      node.setInput(i, insertCopy(node.input(i), &node));
}

bool hasNothingToFuseWith(const Node &concat) {
  size_t dim = concat.integer("dim");
  auto isGiven = [&](Value *piece) {
    Value *whole = unsqueezed(piece, dim) ? unsqueezed(piece, dim) : piece;
    return !primitiveOf(*whole->node()) && !whole->type.strides;
  };
  // Short runs are quicker as vector code than as calls to memcpy.
  Index run = product(std::span(concat.input(0)->sizes()).subspan(dim));
  return (!run.isConstant() || run.constant() >= 64) &&
         std::ranges::all_of(concat.inputs(), isGiven) &&
         std::ranges::all_of(concat.output()->uses(), [&](const Use &use) {
           return use.user == concat.block()->returnNode();
         });
}

} // namespace

void selectNativeSteps(Graph &graph, const PassContext &) {
  for (Node *node : graph.nodes()) {
    if (node->is(kinds::native) || node->is(kinds::recurrence))
      copyInputsUnless(*node, node->is(kinds::native) ? isAddressable : liesContiguously);
    if (primitiveOf(*node) != Primitive::Concat ||
        (node->inputs().size() <= mostFusedPieces && !hasNothingToFuseWith(*node)))
      continue;
    int64_t dim = node->integer("dim");
    bool stacks =
        std::ranges::all_of(node->inputs(), [&](Value *piece) { return unsqueezed(piece, dim); });
    Node *native = graph.create(stacks ? kinds::varStack : kinds::varConcat)->insertBefore(node);
    for (Value *piece : node->inputs()) {
      piece = stacks ? unsqueezed(piece, dim) : piece;
      native->addInput(isAddressable(piece) ? piece : insertCopy(piece, native));
    }
    native->set("dim", Datum(dim));
    native->place = node->place;
    node->output()->replaceAllUsesWith(native->addOutput(node->output()->type));
    node->destroy();
  }
}

} // namespace fusejit
