// Attention computes [batch, head, token, feature], and its reader wants [batch, token, head *
// feature]. Written in that order from the start, the tensor needs no copy and no division.

#include "Rewriting.h"

#include "fusejit/Ops/Strides.h"
#include "fusejit/Transforms/Passes.h"

#include <algorithm>

namespace fusejit {
namespace {

/// Every order is tried, so the rank must be small.
constexpr size_t highestRank = 6;

/// Dense strides under which `view` is contiguous. The last dimension stays last, so that the
/// writer's stores stay contiguous too.
std::optional<Indices> findStrides(const Node &view) {
  const Indices &sizes = view.input(0)->sizes();
  std::vector<size_t> order = rowMajor(sizes.size());
  while (std::next_permutation(order.begin(), order.end() - 1)) {
    Indices strides = denseStrides(sizes, order);
    auto layout = stridedLayoutOf(view, strides);
    if (layout && isContiguous(view.output()->sizes(), layout->strides))
      return strides;
  }
  return std::nullopt;
}

} // namespace

void chooseLayouts(Graph &graph, const PassContext &) {
  for (const Node *view : graph.nodes()) {
    if (primitiveOf(*view) != Primitive::View)
      continue;
    Value *tensor = view->input(0);
    if (!primitiveOf(*tensor->node()) || isVirtual(*tensor->node()) || tensor->uses().size() > 1 ||
        tensor->rank() < 3 || tensor->rank() > highestRank ||
        stridedLayoutOf(*view, tensor->strides()))
      continue;
    tensor->type.strides = findStrides(*view);
  }
}

} // namespace fusejit
