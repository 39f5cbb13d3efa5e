#include "fusejit/Ops/Strides.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace fusejit {

std::vector<size_t> rowMajor(size_t rank) {
  std::vector<size_t> order(rank);
  std::ranges::iota(order, 0);
  return order;
}

std::vector<size_t> channelsLastOrder(size_t rank) {
  std::vector<size_t> order = rowMajor(rank);
  if (rank > 2)
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Indices denseStrides(const Indices &sizes, const std::vector<size_t> &order) {
  Indices strides(sizes.size());
  Index stride = 1;
  for (size_t i = order.size(); i-- > 0;)
    strides[order[i]] = std::exchange(stride, stride * sizes[order[i]]);
  return strides;
}

std::optional<Indices> reshapedStrides(Assumptions &assumptions, const Indices &sizes,
                                       const Indices &strides, const Indices &wanted) {
  // Runs of dimensions that are evenly spaced in memory, innermost first.
  struct Run {
    Index count, stride;
  };
  std::vector<Run> runs;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    Index next = runs.empty() ? 0 : runs.back().count * runs.back().stride;
    if ((runs.empty() || strides[dim] != next) && assumptions.equal(sizes[dim], 1))
      continue;
    if (!runs.empty() && assumptions.equal(strides[dim], next))
      runs.back().count = runs.back().count * sizes[dim];
    else
      runs.push_back({sizes[dim], strides[dim]});
  }
  // No wanted dimension may straddle two runs.
  Indices result(wanted.size(), 1);
  auto run = runs.begin();
  Index covered = 1;
  for (size_t dim = wanted.size(); dim > 0 && run != runs.end(); --dim) {
    result[dim - 1] = run->stride * covered;
    covered = covered * wanted[dim - 1];
    if (assumptions.equal(covered, run->count)) {
      covered = 1;
      ++run;
    }
  }
  return run == runs.end() ? std::optional(result) : std::nullopt;
}

bool suggestsOrder(Assumptions &assumptions, const TensorObject &x,
                   const std::vector<size_t> &order) {
  const Indices &strides = x.layout().strides;
  // The usual case needs no guard.
  if (x.sizes().size() != order.size() || strides == contiguousStrides(x.sizes()) ||
      assumptions.equal(strides[order.back()], 0))
    return false;
  Index least = 0;
  for (size_t dim : std::views::reverse(order)) {
    // A tensor of one element for each of a batch fits any order, and counts as contiguous.
    if (assumptions.less(strides[dim], least) ||
        (dim == order.front() && assumptions.equal(least, strides[order.back()])))
      return false;
    least = strides[dim] * x.sizes()[dim];
  }
  return true;
}

std::vector<size_t> pointwiseOrder(Assumptions &assumptions, const Indices &sizes,
                                   std::span<const StridedSizes> operands) {
  std::vector<size_t> order = rowMajor(sizes.size());
  if (std::ranges::all_of(operands,
                          [](const StridedSizes &x) { return isContiguous(x.sizes, x.strides); }))
    return order;
  // A channels-last first operand decides alone, so a network of such tensors needs no guards.
  std::vector<size_t> image = channelsLastOrder(sizes.size());
  if (sizes.size() >= 4 && operands[0].sizes == sizes &&
      operands[0].strides == denseStrides(sizes, image))
    return image;
  auto strideOf = [&](const StridedSizes &x, size_t dim) -> Index {
    size_t missing = sizes.size() - x.sizes.size();
    return dim < missing || assumptions.equal(x.sizes[dim - missing], 1) ? 0
                                                                         : x.strides[dim - missing];
  };
  auto compare = [&](size_t inner, size_t outer) {
    for (const StridedSizes &operand : operands) {
      Index a = strideOf(operand, inner);
      Index b = strideOf(operand, outer);
      if (assumptions.equal(a, 0) || assumptions.equal(b, 0))
        continue;
      if (assumptions.less(a, b))
        return -1;
      if (assumptions.less(b, a) || assumptions.less(sizes[outer], sizes[inner]))
        return 1;
    }
    return 0;
  };
  // An insertion sort from the innermost outwards, which steps over pairs that nothing decides.
  std::ranges::reverse(order);
  for (size_t next = 1; next < order.size(); ++next)
    for (size_t moving = next, other = next; other-- > 0;) {
      int verdict = compare(order[other], order[moving]);
      if (verdict < 0)
        break;
      if (verdict > 0)
        std::swap(order[other], order[std::exchange(moving, other)]);
    }
  std::ranges::reverse(order);
  return order;
}

} // namespace fusejit
