#pragma once

#include "fusejit/Transforms/Specialize.h"

namespace fusejit {

/// Finds the inputs and outputs of consecutive nodes of one block.
Region regionOf(const Graph &graph, std::vector<Node *> nodes);

/// The region's inputs that belong to its block, and that nothing after it uses.
std::vector<Value *> lastUsedIn(const Region &region);

} // namespace fusejit
