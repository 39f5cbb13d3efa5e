// Each function names the field numbers of one message in onnx.proto.

#include "Proto.h"

#include "Fields.h"
#include "fusejit/IR/Nesting.h"

namespace fusejit::onnx {
namespace {

std::string_view domainOf(const Field &field) {
  return field.bytes() == "ai.onnx" ? "" : field.bytes();
}

TensorProto parseTensor(std::string_view message) {
  enum : uint8_t { Dims = 1, DataType = 2, Name = 8 };
  TensorProto tensor{.message = message};
  Field::forEach(message, [&](const Field &field) {
    if (field.number == Dims)
      field.forEachInteger([&](int64_t size) { tensor.sizes.push_back(size); });
    else if (field.number == DataType)
      tensor.elementType = field.integer();
    else if (field.number == Name)
      tensor.name = field.bytes();
  });
  return tensor;
}

TensorProto parseSparseTensor(std::string_view message) {
  enum : uint8_t { Values = 1, Positions = 2, Dims = 3 };
  TensorProto tensor{.message = message, .sparse = std::vector<TensorProto>(2)};
  Field::forEach(message, [&](const Field &field) {
    if (field.number == Values || field.number == Positions)
      tensor.sparse[field.number - Values] = parseTensor(field.bytes());
    else if (field.number == Dims)
      field.forEachInteger([&](int64_t size) { tensor.sizes.push_back(size); });
  });
  tensor.name = tensor.sparse[0].name;
  tensor.elementType = tensor.sparse[0].elementType;
  return tensor;
}

std::vector<TypeProto::Size> parseShape(std::string_view message) {
  enum : uint8_t { Dim = 1, Number = 1, Name = 2 };
  std::vector<TypeProto::Size> sizes;
  Field::forEach(message, [&](const Field &dim) {
    if (dim.number != Dim)
      return;
    TypeProto::Size &size = sizes.emplace_back();
    Field::forEach(dim.bytes(), [&](const Field &field) {
      if (field.number == Number)
        size.value = field.integer();
      else if (field.number == Name)
        size.name = field.bytes();
    });
  });
  return sizes;
}

void parseOpset(std::string_view message, Opsets &opsets) {
  enum : uint8_t { Domain = 1, Version = 2 };
  std::string_view domain;
  int64_t version = 0;
  Field::forEach(message, [&](const Field &field) {
    if (field.number == Domain)
      domain = domainOf(field);
    else if (field.number == Version)
      version = field.integer();
  });
  opsets[domain] = std::max(opsets[domain], version);
}

void findCaptures(GraphProto &graph) {
  for (const NodeProto &node : graph.nodes)
    for (std::string_view name : namesReadBy(node))
      graph.captures.insert(name);
  for (const ValueInfo &output : graph.outputs)
    graph.captures.insert(output.name);
  for (const NodeProto &node : graph.nodes)
    for (std::string_view name : node.outputs)
      graph.captures.erase(name);
  for (const ValueInfo &input : graph.inputs)
    graph.captures.erase(input.name);
  for (const TensorProto &initializer : graph.initializers)
    graph.captures.erase(initializer.name);
}

/// Parses the messages that nest.
class Parser {
public:
  ModelProto model(std::string_view message) {
    enum : uint8_t { IrVersion = 1, Graph = 7, Opset = 8, Function = 25 };
    ModelProto result;
    Field::forEach(message, [&](const Field &field) {
      if (field.number == IrVersion)
        result.irVersion = field.integer();
      else if (field.number == Graph && result.graph) // Protobuf would merge the two.
        fail("the ONNX file holds two graphs, as if two files were joined");
      else if (field.number == Graph)
        result.graph = graph(field.bytes());
      else if (field.number == Opset)
        parseOpset(field.bytes(), result.opsets);
      else if (field.number == Function)
        result.functions.push_back(function(field.bytes()));
    });
    return result;
  }

private:
  TypeProto type(std::string_view message) {
    enum : uint8_t { Tensor = 1, Sequence = 4, Map = 5, Sparse = 8, Optional = 9 };
    enum : uint8_t { Element = 1, Shape = 2 };
    NestingGuard guard(depth);
    TypeProto result;
    Field::forEach(message, [&](const Field &kind) {
      if (kind.number == Tensor || kind.number == Sparse) {
        result.kind = TypeProto::Kind::Tensor;
        Field::forEach(kind.bytes(), [&](const Field &field) {
          if (field.number == Element)
            result.elementType = field.integer();
          else if (field.number == Shape)
            result.sizes = parseShape(field.bytes());
        });
      } else if (kind.number == Sequence || kind.number == Optional) {
        result.kind =
            kind.number == Sequence ? TypeProto::Kind::Sequence : TypeProto::Kind::Optional;
        result.held.resize(1);
        Field::forEach(kind.bytes(), [&](const Field &field) {
          if (field.number == Element)
            result.held[0] = type(field.bytes());
        });
      } else if (kind.number == Map) {
        result.kind = TypeProto::Kind::Map;
      }
    });
    return result;
  }

  ValueInfo valueInfo(std::string_view message) {
    enum : uint8_t { Name = 1, Type = 2 };
    ValueInfo result;
    Field::forEach(message, [&](const Field &field) {
      if (field.number == Name)
        result.name = field.bytes();
      else if (field.number == Type)
        result.type = type(field.bytes());
    });
    return result;
  }

  /// A writer may leave out a field that is zero or empty, so that only the type tells it.
  static std::optional<Datum> emptyValueOf(int64_t type) {
    enum : uint8_t { Float = 1, Int = 2, String = 3, Floats = 6, Strings = 8 };
    if (type >= Floats && type <= Strings)
      return List();
    if (type == Float || type == Int)
      return type == Float ? Datum(0.0) : Datum(int64_t{0});
    return type == String ? std::optional<Datum>(std::string()) : std::nullopt;
  }

  void attribute(std::string_view message, Attributes &attributes) {
    enum : uint8_t { Name = 1, Float, Int, String, Tensor, Graph, Floats, Ints, Strings };
    enum : uint8_t { Type = 20, Reference = 21, SparseTensor = 22 };
    std::string_view name;
    AttributeProto result;
    List list;
    int64_t declared = 0;
    Field::forEach(message, [&](const Field &field) {
      if (field.number == Name)
        name = field.bytes();
      else if (field.number == Float)
        result.plain = double{field.real()};
      else if (field.number == Int)
        result.plain = field.integer();
      else if (field.number == String)
        result.plain = std::string(field.bytes());
      else if (field.number == Tensor)
        result.tensor = parseTensor(field.bytes());
      else if (field.number == SparseTensor)
        result.tensor = parseSparseTensor(field.bytes());
      else if (field.number == Graph)
        result.graph = std::make_shared<GraphProto>(graph(field.bytes()));
      else if (field.number == Floats)
        appendFloats(field.fixedItems(sizeof(float)), list);
      else if (field.number == Ints)
        field.forEachInteger([&](int64_t item) { list.items.emplace_back(item); });
      else if (field.number == Strings)
        list.items.emplace_back(std::string(field.bytes()));
      else if (field.number == Type)
        declared = field.integer();
      else if (field.number == Reference)
        result.reference = field.bytes();
    });
    if (!list.items.empty())
      result.plain = std::move(list);
    else if (!result.plain)
      result.plain = emptyValueOf(declared);
    if (!attributes.emplace(name, std::move(result)).second)
      fail("a node has the attribute '{}' twice", name);
  }

  static void appendFloats(std::string_view bytes, List &list) {
    for (size_t at = 0; at < bytes.size(); at += sizeof(float))
      list.items.emplace_back(Scalar::load(&bytes[at], DType::Float32).toFloat());
  }

  NodeProto node(std::string_view message) {
    enum : uint8_t { Input = 1, Output, Name, Op, Attribute, Domain = 7, Overload };
    NodeProto result;
    Field::forEach(message, [&](const Field &field) {
      if (field.number == Input)
        result.inputs.push_back(field.bytes());
      else if (field.number == Output)
        result.outputs.push_back(field.bytes());
      else if (field.number == Name)
        result.name = field.bytes();
      else if (field.number == Op)
        result.op = field.bytes();
      else if (field.number == Attribute)
        attribute(field.bytes(), result.attributes);
      else if (field.number == Domain)
        result.domain = domainOf(field);
      else if (field.number == Overload)
        result.overload = field.bytes();
    });
    return result;
  }

  GraphProto graph(std::string_view message) {
    enum : uint8_t { Node = 1, Initializer = 5, Input = 11, Output = 12, SparseInitializer = 15 };
    NestingGuard guard(depth);
    GraphProto result;
    Field::forEach(message, [&](const Field &field) {
      if (field.number == Node)
        result.nodes.push_back(node(field.bytes()));
      else if (field.number == Initializer)
        result.initializers.push_back(parseTensor(field.bytes()));
      else if (field.number == SparseInitializer)
        result.initializers.push_back(parseSparseTensor(field.bytes()));
      else if (field.number == Input)
        result.inputs.push_back(valueInfo(field.bytes()));
      else if (field.number == Output)
        result.outputs.push_back(valueInfo(field.bytes()));
    });
    findCaptures(result);
    return result;
  }

  FunctionProto function(std::string_view message) {
    enum : uint8_t { Name = 1, Input = 4, Output, Node = 7, Opset = 9, Domain, Default };
    enum : uint8_t { Overload = 13 };
    FunctionProto result;
    Field::forEach(message, [&](const Field &field) {
      if (field.number == Name)
        result.name = field.bytes();
      else if (field.number == Input)
        result.body.inputs.push_back({field.bytes()});
      else if (field.number == Output)
        result.body.outputs.push_back({field.bytes()});
      else if (field.number == Node)
        result.body.nodes.push_back(node(field.bytes()));
      else if (field.number == Opset)
        parseOpset(field.bytes(), result.opsets);
      else if (field.number == Domain)
        result.domain = domainOf(field);
      else if (field.number == Default)
        attribute(field.bytes(), result.defaults);
      else if (field.number == Overload)
        result.overload = field.bytes();
    });
    return result;
  }

  size_t depth = 0;
};

} // namespace

ModelProto parseModel(std::string_view bytes) { return Parser().model(bytes); }

std::vector<std::string_view> namesReadBy(const NodeProto &node) {
  std::vector<std::string_view> names = node.inputs;
  std::erase(names, "");
  for (const auto &[name, attribute] : node.attributes)
    if (attribute.graph)
      names.insert(names.end(), attribute.graph->captures.begin(), attribute.graph->captures.end());
  return names;
}

} // namespace fusejit::onnx
