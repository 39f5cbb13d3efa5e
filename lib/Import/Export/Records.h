#pragma once

#include "../DimensionNames.h"

#include <nlohmann/json.hpp>

// The small records of torch.export's JSON schema.

namespace fusejit::pt2 {

using Json = nlohmann::json;

/// An Error for a float, which the library would truncate.
int64_t integerOf(const Json &number);

/// A record that is one of several kinds, such as {"as_int": 3}.
struct Choice {
  explicit Choice(const Json &record);
  const std::string &kind;
  const Json &value;
};

/// A value of Argument that names nothing in the graph, with enums as TorchScript numbers them.
/// Nothing for the other kinds.
std::optional<Datum> literalOf(const Choice &argument);
DType dtypeOf(const Json &tensorMeta);

/// The symbols of one program, as its Dimensions.
class Symbols {
public:
  explicit Symbols(const Json &ranges) : ranges(ranges) {}

  /// A SymInt. It is unknown unless it is linear in one symbol.
  Index sizeOf(const Json &symInt);
  Type typeOf(const Json &tensorMeta);

  const std::vector<Dimension> &dimensions() const { return names.dimensions; }

private:
  Index symbolNamed(const std::string &name);

  const Json &ranges;
  DimensionNames names;
};

/// The type of the tensor that a TensorMeta was exported with, if it says so.
std::optional<Type> exampleOf(const Json &tensorMeta);

/// A pytree's structure. Registered classes, such as a model's output, count as dicts or tuples.
struct Tree {
  /// Takes a serialised TreeSpec.
  static Tree parse(const std::string &text);

  /// Any for a leaf.
  Type::Kind kind = Type::Kind::Any;
  std::vector<Datum> keys;
  /// The registered name of a named tuple's class.
  std::string tupleName;
  std::vector<Tree> children;
};

} // namespace fusejit::pt2
