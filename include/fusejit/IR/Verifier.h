#pragma once

#include "fusejit/IR/Graph.h"

namespace fusejit {

/// Raises InternalError unless use lists, scoping, order, control flow, subgraphs and the types
/// of primitives are all consistent.
void verify(const Graph &graph);

/// What verify() objects to, if anything. For graphs from a file, whose faults are not fusejit's.
std::optional<std::string> findFault(const Graph &graph);

} // namespace fusejit
