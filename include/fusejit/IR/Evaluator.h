#pragma once

#include "fusejit/IR/Graph.h"

// The plain meaning of the primitives, one element at a time. It folds small constants, and is the
// oracle for generated code.

namespace fusejit {

/// The contiguous result of one primitive.
Tensor evaluate(const Node &primitive, std::span<const Tensor> operands,
                std::span<const int64_t> symbols = {});

/// The outputs of a graph of primitives, tensor constants and fusion groups.
std::vector<Tensor> evaluate(const Graph &graph, std::span<const Tensor> inputs,
                             std::span<const int64_t> symbols = {});

/// Sizes or strides for the given values of the symbols.
Dims evaluate(const Indices &indices, std::span<const int64_t> symbols);

} // namespace fusejit
