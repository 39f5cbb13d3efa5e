#pragma once

#include "fusejit/IR/Graph.h"
#include "fusejit/Runtime/Ranges.h"
#include "fusejit/Runtime/Threads.h"

namespace fusejit {

/// Runs a node that no kernel does. Its outputs are already sized and placed.
using NativeStep = std::function<void(InputRange, OutputRange, Threads &)>;

NativeStep nativeStepFor(const Node &node);

/// Copies each piece into its part of a result that is not empty. Stacked pieces lack `dim`.
void joinPieces(InputRange pieces, const TensorView &result, size_t dim, bool stacks,
                Threads &threads);

} // namespace fusejit
