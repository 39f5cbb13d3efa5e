#pragma once

#include "fusejit/IR/Graph.h"

// The rules of the text form on which the printer and the parser must agree.

namespace fusejit {

/// Whether an attribute is a constant's value. There, parentheses hold a tuple and not indices,
/// and the output's type tells a bool from an int.
inline bool isConstantValue(const Node &node, std::string_view attribute) {
  return attribute == "value" && node.is("prim::Constant");
}

/// The dtype of a zero-dimensional tensor in an attribute of `node`, unless the text names one.
inline std::optional<DType> impliedDType(const Node &node) {
  return node.outputs().empty() ? std::nullopt : node.output(0)->type.dtype;
}

} // namespace fusejit
