#pragma once

#include "fusejit/CodeGen/Schedule/Kernel.h"
#include "fusejit/IR/Assumptions.h"
#include "fusejit/IR/Graph.h"
#include "fusejit/Support/Target.h"

namespace fusejit::kernel {

/// Builds the kernel for a fusion group's subgraph. It is right for any values of the symbols,
/// and tuned for their hints.
Kernel schedule(const Graph &group, const Target &target, const Assumptions &assumptions);

} // namespace fusejit::kernel
