#pragma once

#include "fusejit/IR/Graph.h"

// The rules of the text form on which the printer and the parser must agree.

namespace fusejit {

/// Letters, digits, '_' and the bytes of non-ASCII characters.
constexpr bool isWordCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

/// What the name of a value or a class consists of.
constexpr bool isNameCharacter(char c) { return isWordCharacter(c) || c == '.'; }

/// Whether an attribute is a constant's value. There, parentheses hold a tuple and not indices,
/// and the output's type tells a bool from an int.
inline bool isConstantValue(const Node &node, std::string_view attribute) {
  return attribute == "value" && node.is("prim::Constant");
}

/// The dtype of a zero-dimensional tensor in an attribute of `node`, unless the text names one.
inline std::optional<DType> impliedDType(const Node &node) {
  return node.outputs().empty() ? std::nullopt : node.output(0)->type.dtype;
}

/// Reads a decimal number, "inf" or "nan" as a floating-point dtype. Nothing if it is out of range.
std::optional<Scalar> parseFloat(std::string_view text, DType dtype);

} // namespace fusejit
