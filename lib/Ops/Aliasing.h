#pragma once

#include "fusejit/Ops/Schema.h"

// What an op does to memory, worked out from its schema, so that definitions deal only in values.

namespace fusejit {

/// Gives a new result PyTorch's strides, and the memory of its first argument where PyTorch would
/// not copy. A `pointwise` op lays its result out like its operands.
Abstract placeResult(const Schema &schema, std::span<const Abstract> arguments, Abstract result,
                     bool pointwise);

/// Makes `result` the new value of the first argument, as the in-place form of the op does.
void writeBack(const Schema &schema, std::span<const Abstract> arguments, const Abstract &result);

} // namespace fusejit
