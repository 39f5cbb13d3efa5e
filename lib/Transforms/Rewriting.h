#pragma once

#include "fusejit/IR/Primitives.h"

#include <unordered_set>

// What several passes over primitives share.

namespace fusejit {

/// The values that are the same in every call: they depend on no input and on no symbol.
std::unordered_set<const Value *> findStaticValues(const Graph &graph);

/// Whether the node stands for elements that are not in memory, and that cost nothing to repeat: a
/// view or an index expression.
bool isVirtual(const Node &node);

/// A contiguous copy of `value`, made just before `position`.
Value *insertCopy(Value *value, Node *position);

} // namespace fusejit
