#include "fusejit/Ops/Views.h"

#include "fusejit/Support/Check.h"

#include <algorithm>
#include <numeric>

namespace fusejit {

size_t wrapDim(int64_t dim, size_t rank) {
  auto count = static_cast<int64_t>(std::max<size_t>(rank, 1));
  if (dim < -count || dim >= count)
    fail("dimension {} is out of range; expected one in [{}, {}]", dim, -count, count - 1);
  return dim < 0 ? dim + count : dim;
}

std::vector<size_t> wrapDims(const std::vector<int64_t> &dims, size_t rank) {
  std::vector<size_t> wrapped;
  for (int64_t dim : dims) {
    if (std::ranges::contains(wrapped, wrapDim(dim, rank)))
      fail("dimension {} appears more than once", dim);
    wrapped.push_back(wrapDim(dim, rank));
  }
  return rank == 0 ? std::vector<size_t>() : wrapped;
}

Indices withSize(Indices sizes, size_t dim, const Index &size) {
  sizes[dim] = size;
  return sizes;
}

Indices broadcastTogether(std::span<Expr> operands) {
  Assumptions &assumptions = operands[0].assumptions();
  size_t rank = std::ranges::max(operands, {}, &Expr::rank).rank();
  Indices sizes(rank, 1);
  for (const Expr &operand : operands)
    for (size_t dim = 0; dim < operand.rank(); ++dim) {
      const Index &own = operand.size(dim);
      Index &size = sizes[rank - operand.rank() + dim];
      if (own == 1 || own == size)
        continue;
      if (size != 1 && assumptions.equal(own, size)) {
        size = own.isConstant() ? own : size;
      } else if (size == 1 || (assumptions.hint(size) == 1 && assumptions.equal(size, 1))) {
        size = own;
      } else if (!assumptions.equal(own, 1)) {
        const Expr &other = &operand == operands.data() + 1 ? operands[0] : (&operand)[-1];
        fail("cannot broadcast {} with {}: sizes {} and {} differ", other.describe(),
             operand.describe(), assumptions.hint(size), assumptions.hint(own));
      }
    }
  for (Expr &operand : operands) {
    Indices own = operand.sizes();
    for (size_t dim = 0; dim < own.size(); ++dim) {
      const Index &size = sizes[rank - own.size() + dim];
      if (own[dim] != 1 && own[dim] != size)
        own[dim] = assumptions.equal(own[dim], size) ? size : 1;
    }
    operand = withSizes(operand, own);
  }
  return sizes;
}

Expr expand(Expr x, const Indices &sizes) {
  Assumptions &assumptions = x.assumptions();
  auto mismatch = [&] {
    Indices hints;
    for (const Index &size : sizes)
      hints.emplace_back(assumptions.hint(size));
    fail("cannot expand {} to {}", x.describe(), toString(hints));
  };
  if (x.rank() > sizes.size() ||
      std::ranges::any_of(sizes, [&](const Index &size) { return assumptions.less(size, 0); }))
    mismatch();
  Indices indexMap = broadcastCoordinates(coordinatesOf(sizes), x.sizes());
  for (size_t dim = 0; dim < x.rank(); ++dim) {
    if (x.size(dim) == 1 || assumptions.equal(x.size(dim), sizes[sizes.size() - x.rank() + dim]))
      continue;
    if (!assumptions.equal(x.size(dim), 1))
      mismatch();
    indexMap[dim] = 0;
  }
  return view(x, sizes, indexMap);
}

Expr withSizes(Expr x, const Indices &sizes) {
  return sizes == x.sizes() ? x : view(x, sizes, coordinatesOf(sizes));
}

Expr reshape(Expr x, const Indices &sizes) {
  if (sizes == x.sizes())
    return x;
  Index position = linearize(coordinatesOf(sizes), contiguousStrides(sizes));
  return view(x, sizes, delinearize(position, x.sizes()));
}

Expr permute(Expr x, const std::vector<size_t> &order) {
  Indices sizes;
  for (size_t dim : order)
    sizes.push_back(x.size(dim));
  Indices coordinates = coordinatesOf(sizes);
  Indices indexMap(order.size());
  for (size_t dim = 0; dim < order.size(); ++dim)
    indexMap[order[dim]] = coordinates[dim];
  return view(x, sizes, indexMap);
}

Expr transpose(Expr x, size_t dim0, size_t dim1) {
  if (dim0 == dim1)
    return x;
  std::vector<size_t> order(x.rank());
  std::ranges::iota(order, 0);
  std::swap(order[dim0], order[dim1]);
  return permute(x, order);
}

Expr unsqueeze(Expr x, size_t dim) {
  Indices sizes = x.sizes();
  sizes.insert(sizes.begin() + static_cast<ptrdiff_t>(dim), 1);
  Indices indexMap = coordinatesOf(sizes);
  indexMap.erase(indexMap.begin() + static_cast<ptrdiff_t>(dim));
  return view(x, sizes, indexMap);
}

Expr squeeze(Expr x, const std::vector<size_t> &dims) {
  std::vector<size_t> kept;
  Indices sizes;
  for (size_t dim = 0; dim < x.rank(); ++dim)
    if (!std::ranges::contains(dims, dim)) {
      kept.push_back(dim);
      sizes.push_back(x.size(dim));
    }
  Indices coordinates = coordinatesOf(sizes);
  Indices indexMap(x.rank(), 0);
  for (size_t dim = 0; dim < kept.size(); ++dim)
    indexMap[kept[dim]] = coordinates[dim];
  return view(x, sizes, indexMap);
}

Expr slice(Expr x, size_t dim, const Index &start, const Index &length, int64_t step) {
  Indices sizes = withSize(x.sizes(), dim, length);
  Indices indexMap = coordinatesOf(sizes);
  indexMap[dim] = start + indexMap[dim] * step;
  return view(x, sizes, indexMap);
}

Expr repeatEach(Expr x, size_t dim, const Index &count) {
  Indices sizes = withSize(x.sizes(), dim, x.size(dim) * count);
  Indices indexMap = coordinatesOf(sizes);
  indexMap[dim] = floorDiv(indexMap[dim], count);
  return view(x, sizes, indexMap);
}

Expr positions(Builder &builder, const Indices &sizes, size_t dim) {
  Indices own(sizes.size(), 1);
  own[dim] = sizes[dim];
  return builder.index(coordinatesOf(own)[dim], own);
}

} // namespace fusejit
