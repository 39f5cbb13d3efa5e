#pragma once

#include "fusejit/Ops/Registry.h"

// What nodes mean apart from control flow, for the specialiser and the runtime alike.

namespace fusejit {

namespace kinds {
/// Both hold a Subgraph, whose inputs are theirs and which has one output.
inline constexpr const char *fork = "prim::fork";
inline constexpr const char *awaitable = "prim::awaitable";
} // namespace kinds

inline bool isWait(const Node &node) {
  return node.is("aten::wait") || node.is("prim::awaitable_wait");
}

/// Whether the node is a constant, control flow, a node that applyStructural() takes, or an op.
bool isKnownNode(const Node &node);

/// Such as "encoder.layer.0 (aten::linear)".
std::string placeOf(const Node &node);
/// The names of the trailing inputs that are passed by keyword.
std::vector<std::string> keywordsOf(const Node &node);
/// The value of a prim::Constant, or an Error that says which weight is lacking.
const Datum &valueOfConstant(const Node &node);

/// The result of a node whose meaning lies in its attributes or outputs and not in a schema: it
/// raises, unpacks, slices a tuple, tests a type, or makes, reads or writes an object. Gives
/// nothing for other nodes.
std::optional<Abstract> applyStructural(const Node &node, std::span<const Abstract> arguments,
                                        Assumptions &assumptions);

/// A value for each of the node's outputs: the result itself, or else its items.
std::span<const Abstract> outputsFrom(const Node &node, const Abstract &result);

/// The condition of a prim::If or a prim::Loop, and the most trips of a prim::Loop.
bool asCondition(const Abstract &value);
const Index &asTripCount(const Abstract &value);

} // namespace fusejit
