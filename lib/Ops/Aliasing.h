#pragma once

#include "fusejit/Ops/Schema.h"

// What an op does to memory, worked out from its schema, so that definitions deal only in values.

namespace fusejit {

/// The order of dimensions that one of PyTorch's memory formats asks for, if it has one for `rank`.
std::optional<std::vector<size_t>> orderOfFormat(int64_t format, size_t rank);

/// `base` with `values` in place of the elements that `viewed`, a slice or a selection of it,
/// reads.
Expr replaceViewed(Expr base, Expr viewed, Expr values);

/// Gives a new result PyTorch's strides, and the memory of its first argument where PyTorch would
/// not copy.
Abstract placeResult(const Schema &schema, std::span<const Abstract> arguments, Abstract result,
                     LayoutRule rule);

/// Makes `result` the new value of the first argument, as the in-place form of the op does.
void writeBack(const Schema &schema, std::span<const Abstract> arguments, const Abstract &result);

} // namespace fusejit
