#pragma once

#include "fusejit/Ops/Abstract.h"

namespace fusejit {

/// An op's signature, in PyTorch's notation.
struct Schema {
  struct Argument {
    enum class Kind : uint8_t { Any, Tensor, Scalar, Int, Float, Bool, String, Layout, Device };
    std::string name;
    Kind kind = Kind::Any;
    bool optional = false;
    bool list = false;
    /// For `Tensor?[]`.
    bool optionalItems = false;
    /// For `int[1]`, which also takes a bare int.
    bool takesItem = false;
    bool keywordOnly = false;
    /// For `int[](a!)`.
    bool writesContainer = false;
    std::optional<Abstract> defaultValue;
  };

  std::string name;
  std::vector<Argument> arguments;
  /// Whether it ends in `...`, which collects the remaining arguments into a list.
  bool variadic = false;
  enum class Returns : uint8_t {
    New,
    /// Views of the first argument, as `Tensor(a)` marks.
    View,
    /// The first argument itself unless it has to change, as `Tensor(self)` marks.
    SelfIfUnchanged,
  };
  Returns returns = Returns::New;
  /// Whether a view of unchanged sizes is the first argument itself, as `Tensor(a|self)` marks.
  bool viewMayBeSelf = false;
  /// Whether it may view the only tensor in its list, as `Tensor(lone)` marks.
  bool viewsLoneOperand = false;
  bool returnsTuple = false;
  /// Whether it sees the strides and the whole memory of its first argument, as `Tensor(strided)`
  /// marks.
  bool readsStrides = false;
  /// Whether it takes or gives tensors as such, and not only as a container's items.
  bool touchesTensors = false;
  /// Whether `(a!)` marks an argument as written. For a built-in op, that is the first.
  bool writesFirst = false;

  /// Tensor, List for any container, Int for anything immutable, or Any.
  Type::Kind result = Type::Kind::Any;

  static Schema parse(std::string_view text);
  /// Whether leading arguments of those rough types could fit.
  bool mayTake(std::span<const Type::Kind> positional) const;

  /// Orders a call's arguments and fills in defaults, or gives nothing if they do not fit.
  /// `keywords` names the trailing arguments. A `lenient` match also takes a number for a tensor
  /// and a zero-dimensional tensor for a number, so that one definition serves both of PyTorch's
  /// overloads.
  std::optional<std::vector<Abstract>>
  bind(std::span<const Abstract> given, std::span<const std::string> keywords, bool lenient) const;
};

struct NewResult;
using LayoutRule = std::vector<size_t> (*)(const NewResult &);

} // namespace fusejit
