#pragma once

#include "../Families.h"

// What the definitions of ONNX's ops share. Each has its op's newest form: the inputs, and then the
// attributes under their own names.

namespace fusejit::onnx {

using Ints = std::vector<int64_t>;
using MaybeInt = std::optional<int64_t>;
using Exprs = std::vector<Expr>;

/// Integers as the list that an aten op takes.
template <typename Range>
Abstract listOf(const Range &integers) {
  std::vector<Abstract> items;
  items.reserve(integers.size());
  for (const auto &integer : integers)
    items.emplace_back(Index(integer));
  return Abstract::container(Type::Kind::List, std::move(items));
}

/// The elements of an input that says which axes, or nothing if it is omitted.
Ints axesOf(MaybeExpr axes);
/// The element of an integer tensor that has one.
Index integerOf(Expr x);
/// A tensor of one element, without its dimensions.
Expr scalarFrom(Expr x);
/// The dimensions from `first` on.
std::vector<size_t> dimsFrom(size_t first, size_t rank);
/// An Error unless `x` has that rank.
void requireRank(Expr x, size_t rank, std::string_view name);
/// A vector, as a tensor that broadcasts along `dim` of one with that `rank`.
Expr alongDim(Expr vector, size_t dim, size_t rank);
/// A reshape that checks the number of elements, and fills in a size of -1.
Expr reshapeChecked(Expr x, const Indices &sizes);
/// A log-softmax that keeps the digits of a probability near one.
Expr logSoftmax(Expr x, int64_t axis);
/// ONNX's Gather.
Expr take(Expr data, Expr indices, int64_t axis);
/// The tensor, with `update` in place of the positions from `starts` on along `dim`. `starts`
/// broadcasts, and what lies past the end wraps around if `wraps`.
Expr overwrite(Expr whole, Expr update, size_t dim, Expr starts, bool wraps);
/// Joins the dimensions before `axis`, and those from it on.
Expr flatten(Expr x, int64_t axis);

} // namespace fusejit::onnx
