#include "TextImporter.h"

#include "fusejit/IR/Text.h"
#include "fusejit/Support/Check.h"
#include "fusejit/Support/TensorFile.h"

#include <algorithm>

namespace fusejit {
namespace {

using Kind = Type::Kind;

bool fitsTensorType(const Tensor &tensor, const Type &type) {
  auto fits = [](const Index &declared, int64_t size) {
    return !declared.isConstant() || declared.constant() == size;
  };
  return type.dtype.value_or(tensor.dtype) == tensor.dtype &&
         (!type.sizes || std::ranges::equal(*type.sizes, tensor.sizes, fits));
}

/// A weights file holds only tensors, so one element stands for a scalar.
Datum convertWeight(const std::string &key, const Tensor &tensor, const Type &type) {
  if (type.kind == Kind::Optional)
    return convertWeight(key, tensor, type.elements.at(0));
  if (type.kind == Kind::Any || (type.kind == Kind::Tensor && fitsTensorType(tensor, type)))
    return tensor;
  if (tensor.numel() == 1 && type.kind == Kind::Float)
    return tensor.at(0).toFloat();
  if (tensor.numel() == 1 && type.kind == Kind::Int && isInteger(tensor.dtype))
    return tensor.at(0).toInt();
  if (tensor.numel() == 1 && type.kind == Kind::Bool && tensor.dtype == DType::Bool)
    return tensor.at(0).toInt() != 0;
  fail("the weight '{}' is {}, but the graph declares {}", key, describe(tensor), type.str());
}

/// Fills in a graph's tensor constants, and builds the objects that its prim::GetAttr nodes read.
class WeightBinder {
public:
  WeightBinder(Program &program, const Origin &origin, const NamedWeights &given)
      : program(program) {
    for (const auto &[name, tensor] : given)
      copyElements(tensor, weights[name] = Tensor::empty(tensor.dtype, tensor.sizes));
    auto path = std::filesystem::path(origin.path).replace_extension(".safetensors");
    if (std::error_code error; !origin.path.empty() && std::filesystem::exists(path, error)) {
      withPlace(path.string(), [&] { origin.locate(path.filename().string()); });
      for (NamedTensor &weight : readSafetensors(path))
        weights.insert(std::move(weight));
    }
    for (const auto &[name, tensor] : weights) {
      origin.record(name);
      origin.record(tensor);
    }
  }

  void bindSelf(const Value *self, Object &root) { owners[self] = {&root, ""}; }

  void bind(const Graph &graph) {
    walk(graph.block(), [&](Node *node) {
      if (node->outputs().size() == 1)
        withPlace(node->place, [&] { bindNode(*node); });
      for (const auto &[name, attribute] : node->attributes())
        if (const auto *subgraph = std::get_if<std::shared_ptr<Graph>>(&attribute))
          bindSubgraph(**subgraph, node->inputs());
    });
  }

private:
  struct Owner {
    Object *object;
    std::string path;
  };

  /// A fork may be given a submodule.
  void bindSubgraph(const Graph &subgraph, std::span<Value *const> given) {
    for (size_t index = 0; index < std::min(given.size(), subgraph.inputs().size()); ++index)
      if (auto owner = owners.find(given[index]); owner != owners.end())
        owners.emplace(subgraph.inputs()[index], Owner(owner->second));
    bind(subgraph);
  }

  std::optional<Datum> lookUp(const std::string &key, const Type &type) const {
    auto found = weights.find(key);
    if (found == weights.end())
      return std::nullopt;
    return convertWeight(key, found->second, type);
  }

  /// The verifier has yet to run, so a malformed node is passed over.
  void bindNode(Node &node) {
    if (node.is("prim::Constant"))
      return bindConstant(node);
    if (!node.is("prim::GetAttr") || node.inputs().empty() || !node.has("name"))
      return;
    const auto *name = std::get_if<Datum>(&node.attributes().at("name"));
    auto owner = owners.find(node.input(0));
    if (owner != owners.end() && name && name->is<std::string>())
      bindAttribute(owner->second, name->get<std::string>(), node.output());
  }

  /// Also replaces a printed `{x}`, which PyTorch rounds to six digits.
  void bindConstant(Node &node) const {
    const Value &value = *node.output();
    const Datum *printed = constantOf(&value);
    if (!node.has("value") || (printed && !printed->is<Tensor>()))
      return;
    std::optional<Datum> weight = lookUp(value.name, value.type);
    // Freezing names a weight "self.<key>".
    if (constexpr std::string_view self = "self."; !weight && value.name.starts_with(self))
      weight = lookUp(value.name.substr(self.size()), value.type);
    if (!weight)
      return;
    // The printed strides are not those of the file's tensor.
    node.output()->type = Type::of(*weight);
    node.set("value", *std::move(weight));
  }

  void bindAttribute(const Owner &owner, const std::string &name, const Value *value) {
    std::string key = qualify(owner.path, name);
    Field &field = owner.object->fields[name];
    if (value->type.kind == Kind::Class) {
      Object *&child = children[key];
      if (!child)
        child = &program.addObject(value->type.name);
      field = child;
      owners[value] = {child, key};
    } else if (value->type.kind == Kind::None) {
      field = Datum();
    } else if (std::optional<Datum> weight = lookUp(key, value->type)) {
      field = *std::move(weight);
    } else if (name == "training" && value->type.kind == Kind::Bool) {
      field = Datum(false);
    } else {
      field = MissingTensor{};
    }
  }

  Program &program;
  std::map<std::string, Tensor> weights;
  std::unordered_map<const Value *, Owner> owners;
  std::map<std::string, Object *> children;
};

/// Printed IR omits no argument. Read like saved source, these would be another overload's.
void nameAmbiguousArgument(Node *node) {
  if (node->inputs().size() != 2 || node->has("keywords"))
    return;
  if (node->is("aten::prod"))
    node->set("keywords", Datum(List{{std::string("dtype")}}));
  if (node->is("aten::repeat_interleave") && node->input(1)->type.kind == Kind::Int)
    node->set("keywords", Datum(List{{std::string("output_size")}}));
}

} // namespace

Program importText(std::string_view text, const Origin &origin, const NamedWeights &given) {
  Function forward{parseGraph(text)};
  walk(forward.graph->block(), nameAmbiguousArgument);
  const std::vector<Value *> &inputs = forward.graph->inputs();
  forward.takesSelf = !inputs.empty() && inputs.front()->type.kind == Kind::Class;
  for (const Value *input : inputs) {
    Argument &argument = forward.arguments.emplace_back(Argument{input->name, input->type});
    if (input->type.isComplete() && std::ranges::all_of(input->sizes(), &Index::isConstant))
      argument.example = Type::tensor(input->dtype(), input->sizes());
  }

  Program program;
  Object &root = program.addObject(forward.takesSelf ? inputs.front()->type.name : "");
  WeightBinder binder(program, origin, given);
  if (forward.takesSelf)
    binder.bindSelf(inputs.front(), root);
  binder.bind(*forward.graph);
  program.classes[root.className].methods = {"forward"};
  program.functions[qualify(root.className, "forward")] = std::move(forward);
  return program;
}

} // namespace fusejit
