#pragma once

#include "DebugRecords.h"
#include "fusejit/Support/Datum.h"

#include <optional>

// The subset of Python that torch.jit.save writes. It prints source from graphs, so operators are
// calls, and `break`, `continue`, `raise` and early returns have become flags, branches and ops.

namespace fusejit::torchscript {

struct Expr {
  enum class Kind : uint8_t {
    Literal,   ///< `literal`
    Name,      ///< `name`
    Attribute, ///< `operands[0].name`
    Call,      ///< `operands[0](operands[1], ...)`, with any Keywords last
    Keyword,   ///< `name=operands[0]`
    Subscript, ///< `operands[0][operands[1], ...]`
    Slice,     ///< `operands[0][operands[1]:operands[2]]`
    Tuple,
    List,
    Dict, ///< Keys and values in turn.
  };
  Kind kind = Kind::Literal;
  std::string name;
  std::vector<Expr> operands;
  Datum literal;
  /// Where it was in the original Python, if that is known.
  std::string_view place;
  /// The most levels of operands below it, as parsed.
  size_t height = 0;

  /// What follows the callee of a Call, or the base of a Subscript.
  std::span<const Expr> arguments() const { return std::span(operands).subspan(1); }
  /// Such as "torch.add" for a chain of Attributes on a Name, and otherwise empty.
  std::string dottedName() const;
};

struct Statement {
  enum class Kind : uint8_t {
    Evaluate, ///< `value`
    Assign,   ///< `target: annotation = value`, with at least one of the last two
    If,       ///< `if value: body else: otherwise`
    For,      ///< `for target in value: body`
    While,    ///< `while value: body`
    With,     ///< `with value as target: body`
    Return,   ///< `return value`
    Function, ///< `def name(parameters) -> annotation: body`
    Class,    ///< `class name(value): body`
  };
  Kind kind = Kind::Evaluate;
  size_t line = 0;
  std::string name;
  std::optional<Expr> target;
  std::optional<Expr> annotation;
  std::optional<Expr> value;
  /// Each has a name, and may have an annotation and a default value.
  std::vector<Statement> parameters;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
  /// As for an Expr.
  std::string_view place;
};

/// An Error names the line and the column. The places in the result belong to `records`.
std::vector<Statement> parseSource(std::string_view text, Budget &budget,
                                   const DebugRecords &records = {});

} // namespace fusejit::torchscript
