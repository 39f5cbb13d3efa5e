#include "Onnx.h"

#include <numeric>

namespace fusejit::onnx {

Ints axesOf(MaybeExpr axes) {
  Ints pinned;
  for (const Index &axis : axes ? integersOf(*axes) : Indices())
    pinned.push_back(axes->assumptions().pin(axis));
  return pinned;
}

Index integerOf(Expr x) { return integersOf(scalarFrom(x))[0]; }

Expr scalarFrom(Expr x) {
  if (!x.assumptions().equal(product(x.sizes()), 1))
    fail("expected a tensor of one element, but got {}", x.describe());
  const Tensor *constant = tensorOf(x.value);
  return constant ? x.builder->scalar(constant->at(0)) : view(x, {}, Indices(x.rank()));
}

std::vector<size_t> dimsFrom(size_t first, size_t rank) {
  std::vector<size_t> dims(rank - first);
  std::ranges::iota(dims, first);
  return dims;
}

void requireRank(Expr x, size_t rank, std::string_view name) {
  if (x.rank() != rank)
    fail("'{}' must have {} dimensions, but it is {}", name, rank, x.describe());
}

Expr reshapeChecked(Expr x, const Indices &sizes) {
  return applyTensorOp("aten::reshape", x, {listOf(sizes)});
}

Expr alongDim(Expr vector, size_t dim, size_t rank) {
  return reshape(vector, withSize(Indices(rank - dim, 1), 0, product(vector.sizes())));
}

} // namespace fusejit::onnx
