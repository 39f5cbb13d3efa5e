// Gives the translated graph its signature.

#include "OnnxImporter.h"

#include "../DimensionNames.h"
#include "../InputChecks.h"
#include "Translator.h"

namespace fusejit::onnx {
namespace {

/// Before this version of the format, every initializer had to be listed as an input too.
constexpr int64_t firstWithDefaultInputs = 4;

Index declareSize(const TypeProto::Size &size, DimensionNames &dimensions) {
  if (size.value >= 0)
    return size.value;
  // Exporters write these for sizes that have nothing to do with one another.
  for (std::string_view placeholder : {"", "?", "*", "-1", "None"})
    if (size.name == placeholder)
      return Index(Variable{Variable::Kind::Unknown, 0});
  return Index(dimensions.symbolFor(std::string(size.name)));
}

Type declare(const TypeProto &proto, DimensionNames &dimensions) {
  switch (proto.kind) {
  case TypeProto::Kind::Unknown:
    return {};
  case TypeProto::Kind::Map:
    fail("maps are not supported");
  case TypeProto::Kind::Optional:
    return Type::holding(Type::Kind::Optional, {declare(proto.held[0], dimensions)});
  case TypeProto::Kind::Sequence: {
    // Its tensors differ in their sizes, whatever names those have.
    Type item = declare(proto.held[0], dimensions);
    item.sizes.reset();
    return Type::holding(Type::Kind::List, {item});
  }
  default:
    Type type{Type::Kind::Tensor};
    if (proto.elementType != 0)
      type.dtype = dtypeOf(proto.elementType);
    if (!proto.sizes)
      return type;
    if (proto.sizes->size() > maxRank)
      fail("it has {} dimensions; the limit is {}", proto.sizes->size(), maxRank);
    type.sizes.emplace();
    for (const TypeProto::Size &size : *proto.sizes)
      type.sizes->push_back(declareSize(size, dimensions));
    return type;
  }
}

Argument declare(const ValueInfo &value, std::string_view role, DimensionNames &dimensions) {
  return withPlace(fmt::format("{} '{}'", role, value.name), [&] {
    return Argument{std::string(value.name), declare(value.type, dimensions)};
  });
}

Function translateMain(const ModelProto &model, const Origin &origin) {
  const GraphProto &main = *model.graph;
  Function forward{std::make_unique<Graph>()};
  Block &block = forward.graph->block();
  Translator translator(model, origin, block);
  std::map<std::string_view, const TensorProto *> initializers;
  for (const TensorProto &initializer : main.initializers)
    initializers[initializer.name] = &initializer;
  DimensionNames names;
  Names given;
  auto addArgument = [&](const ValueInfo &input, Argument argument) {
    Value *value = block.addInput(argument.type);
    value->name = identifierFor(input.name);
    forward.arguments.push_back(std::move(argument));
    if (!given.emplace(input.name, value).second)
      fail("two inputs are named '{}'", input.name);
    return value;
  };
  for (const ValueInfo &input : main.inputs)
    if (!initializers.contains(input.name))
      addArgument(input, declare(input, "input", names));
  // Unless the caller overrides it, an initializer stays a constant, which a plan can pack.
  for (const ValueInfo &input : main.inputs) {
    if (!initializers.contains(input.name) || model.irVersion < firstWithDefaultInputs ||
        isWidened(initializers[input.name]->elementType))
      continue;
    Argument argument = declare(input, "input", names);
    argument.type = Type::holding(Type::Kind::Optional, {argument.type});
    argument.defaultValue = None();
    Value *override = addArgument(input, std::move(argument));
    given[input.name] =
        translator.emit("onnx::given_or", {override, translator.tensor(*initializers[input.name])});
  }
  for (const ValueInfo &output : main.outputs)
    forward.results.push_back(declare(output, "output", names));
  Values results = translator.translate(main, std::move(given));
  block.addOutput(results.size() == 1 ? results[0]
                                      : translator.emit("prim::TupleConstruct", results));
  forward.dimensions = std::move(names.dimensions);
  checkDeclaredInputs(forward);
  return forward;
}

} // namespace

/// It opens with field 1, a small version number, and then a field with a length or field 5.
bool startsLikeModel(std::string_view head) {
  return head.size() > 2 && head[0] == '\x08' && head[1] > 0 && head[1] < 32 &&
         ((head[2] & 7) == 2 || head[2] == '\x28');
}

Program importModel(std::string_view bytes, const Origin &origin) {
  ModelProto model = parseModel(bytes);
  if (!model.graph || model.graph->outputs.empty())
    fail("the ONNX file has no graph with outputs");
  Program program;
  program.addObject("");
  program.classes[""].methods = {"forward"};
  program.functions["forward"] = translateMain(model, origin);
  return program;
}

} // namespace fusejit::onnx
