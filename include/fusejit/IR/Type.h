#pragma once

#include "fusejit/IR/Index.h"
#include "fusejit/Support/Datum.h"

#include <optional>
#include <string>
#include <vector>

namespace fusejit {

/// A value's static type, which prints as in TorchScript.
struct Type {
  enum class Kind : uint8_t {
    Any,
    None,
    Bool,
    Int,
    Float,
    Number,
    String,
    Device,
    Tensor,
    List,
    Tuple,
    Dict,
    Optional,
    Union,
    Future,
    Await,
    Function,
    Class
  };
  Kind kind = Kind::Any;

  /// A tensor's dtype, sizes and physical strides, as far as they are known. After
  /// specialisation the first two always are, and a tensor without strides is contiguous.
  std::optional<DType> dtype;
  std::optional<Indices> sizes;
  std::optional<Indices> strides;
  /// What a container holds: for a dict, the key and the value.
  std::vector<Type> elements;
  /// A class's qualified name.
  std::string name;

  static Type tensor(DType dtype, Indices sizes);
  /// A container, such as `holding(Kind::List, {element})`.
  static Type holding(Kind kind, std::vector<Type> elements);
  static Type ofClass(std::string name);
  /// The type without parameters that TorchScript calls `name`, such as "int" or "NoneType".
  static std::optional<Type> named(std::string_view name);
  /// A type that covers both: their common type, Tensor, an Optional, or else Any.
  static Type join(const Type &a, const Type &b);
  /// The type of a constant, with strides only for a tensor that is not contiguous.
  static Type of(const Datum &datum);

  /// A tensor whose dtype and every size are known, as constants or symbols.
  bool isComplete() const;
  /// Such as "Float(s0, 384)", "int[]" or "Tensor?".
  std::string str() const;

  bool operator==(const Type &) const = default;
};

} // namespace fusejit
