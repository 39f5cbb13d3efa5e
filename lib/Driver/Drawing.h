#pragma once

#include "fusejit/IR/Graph.h"

// Graphviz's DOT language.

namespace fusejit {

/// The stage of explain() that draws.
inline constexpr std::string_view drawingStage = "dot";

/// A fused graph as a cluster, with one inside it for each group. `number` keeps its nodes apart
/// from those of other regions.
std::string drawRegion(const Graph &graph, size_t number);

/// A whole drawing, from such clusters and the `#` comments between them.
std::string finishDrawing(std::string_view parts);

} // namespace fusejit
