#pragma once

#include "fusejit/Ops/TensorObject.h"

// PyTorch's rules for the strides of a result. An order lists dimensions from the widest stride to
// the narrowest.

namespace fusejit {

std::vector<size_t> rowMajor(size_t rank);
std::vector<size_t> channelsLastOrder(size_t rank);
Indices denseStrides(const Indices &sizes, const std::vector<size_t> &order);

/// The strides under which the same elements in the same order have `wanted` sizes, if there are
/// any.
std::optional<Indices> reshapedStrides(Assumptions &assumptions, const Indices &sizes,
                                       const Indices &strides, const Indices &wanted);

/// Whether the strides of `x` never narrow from its innermost dimension in `order` outwards, so
/// that PyTorch takes it for a tensor in that memory format. It may have gaps.
bool suggestsOrder(Assumptions &assumptions, const TensorObject &x,
                   const std::vector<size_t> &order);

struct StridedSizes {
  Indices sizes, strides;
};

/// The order of a pointwise op's result. The first operand that tells two dimensions apart decides
/// between them.
std::vector<size_t> pointwiseOrder(Assumptions &assumptions, const Indices &sizes,
                                   std::span<const StridedSizes> operands);

} // namespace fusejit
