#pragma once

#include "fusejit/Ops/Builder.h"

// The common index maps.

namespace fusejit {

/// Turns PyTorch's possibly negative `dim` into a position. Rank 0 counts as rank 1.
size_t wrapDim(int64_t dim, size_t rank);
/// The same for several, which must be distinct.
std::vector<size_t> wrapDims(const std::vector<int64_t> &dims, size_t rank);

/// `sizes` with one of them replaced.
Indices withSize(Indices sizes, size_t dim, const Index &size);

/// Makes the operands' sizes agree under the primitives' broadcasting, and returns the result's.
Indices broadcastTogether(std::span<Expr> operands);
Expr expand(Expr x, const Indices &sizes);
/// Gives `x` sizes that are equal to its own, though they may be other expressions.
Expr withSizes(Expr x, const Indices &sizes);
/// The number of elements must stay the same.
Expr reshape(Expr x, const Indices &sizes);
Expr permute(Expr x, const std::vector<size_t> &order);
Expr transpose(Expr x, size_t dim0, size_t dim1);
Expr unsqueeze(Expr x, size_t dim);
/// Drops `dims`, each of which has size 1.
Expr squeeze(Expr x, const std::vector<size_t> &dims);
/// The slice must lie within `x`.
Expr slice(Expr x, size_t dim, const Index &start, const Index &length, int64_t step = 1);
/// Repeats each element `count` times along `dim`.
Expr repeatEach(Expr x, size_t dim, const Index &count);
/// Each element's own coordinate along `dim`, in a tensor that broadcasts against `sizes`.
Expr positions(Builder &builder, const Indices &sizes, size_t dim);

} // namespace fusejit
