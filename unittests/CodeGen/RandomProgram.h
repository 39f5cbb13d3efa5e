#pragma once

#include "fusejit/IR/Assumptions.h"
#include "fusejit/IR/Graph.h"

#include <random>

namespace fusejit::testing {

using Random = std::mt19937_64;

/// A graph of primitives whose values are all small whole numbers, so that every order of
/// summation gives the same bits. Some of its sizes are the symbols that `assumptions` has hints
/// for.
std::unique_ptr<Graph> randomProgram(Random &random, Assumptions &assumptions);

/// Small whole numbers of that type, whose strides must be a dense layout.
Tensor randomTensor(Random &random, const Type &type, std::span<const int64_t> symbols);

} // namespace fusejit::testing
