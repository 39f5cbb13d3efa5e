#pragma once

#include "fusejit/IR/Graph.h"
#include "fusejit/Runtime/Ranges.h"
#include "fusejit/Runtime/Threads.h"

namespace fusejit {

/// Runs a node that no kernel does. Its outputs are already sized and placed.
using NativeStep = std::function<void(InputRange, OutputRange, Threads &)>;

NativeStep nativeStepFor(const Node &node);

} // namespace fusejit
