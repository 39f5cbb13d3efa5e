#pragma once

// The parts of ONNX's protobuf messages that decide what a model computes. All views point into
// the file's bytes.

#include "fusejit/Support/Datum.h"

#include <map>
#include <memory>
#include <optional>
#include <set>

namespace fusejit::onnx {

/// Its elements stay encoded until a node needs them.
struct TensorProto {
  std::string_view name;
  int64_t elementType = 0;
  std::vector<int64_t> sizes;
  std::string_view message;
  /// For a sparse tensor, its values and their indices.
  std::vector<TensorProto> sparse;
};

struct TypeProto {
  enum class Kind : uint8_t { Unknown, Tensor, Sequence, Optional, Map };
  /// A number, a name, or neither.
  struct Size {
    int64_t value = -1;
    std::string_view name;
  };
  Kind kind = Kind::Unknown;
  int64_t elementType = 0;
  std::optional<std::vector<Size>> sizes;
  /// What a sequence or an optional holds.
  std::vector<TypeProto> held;
};

struct ValueInfo {
  std::string_view name;
  TypeProto type;
};

struct GraphProto;

/// One of its members is set, or none for a kind of attribute that no supported op has.
struct AttributeProto {
  /// A number, a string or a list of them.
  std::optional<Datum> plain;
  std::optional<TensorProto> tensor;
  std::shared_ptr<GraphProto> graph;
  /// In a function, the caller's attribute that this one stands for.
  std::string_view reference;
};
using Attributes = std::map<std::string_view, AttributeProto>;

struct NodeProto {
  std::string_view name, op, domain, overload;
  /// An empty name is an omitted value.
  std::vector<std::string_view> inputs, outputs;
  Attributes attributes;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfo> inputs, outputs;
  /// The names that it takes from the graphs around it.
  std::set<std::string_view> captures;
};

/// The version of each domain. The standard one is "".
using Opsets = std::map<std::string_view, int64_t>;

struct FunctionProto {
  std::string_view name, domain, overload;
  GraphProto body;
  Attributes defaults;
  Opsets opsets;
};

struct ModelProto {
  int64_t irVersion = 0;
  Opsets opsets;
  std::optional<GraphProto> graph;
  std::vector<FunctionProto> functions;
};

ModelProto parseModel(std::string_view bytes);

/// The names that a node reads, also from within its subgraphs.
std::vector<std::string_view> namesReadBy(const NodeProto &node);

} // namespace fusejit::onnx
