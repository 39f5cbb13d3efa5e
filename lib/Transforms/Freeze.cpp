// Turns the model's attributes into constants.
//
//   %fc = prim::GetAttr[name="fc"](%self)     %fc.weight = prim::Constant[value=<Tensor>]()
//   %w = prim::GetAttr[name="weight"](%fc)    %y = aten::linear(%x, %fc.weight)
//   %y = aten::linear(%x, %w)

#include "ObjectTracker.h"
#include "fusejit/Transforms/Flatten.h"

namespace fusejit {
namespace {

using Binding = ObjectTracker::Binding;

/// The constant goes first in the graph, where it is in scope for every read of the attribute.
Value *insertConstant(const Node &read, const Binding &binding) {
  if (std::holds_alternative<ContainerOfObjects>(*binding.field))
    failAt(read, "the attribute '{}' is a container of objects, which is not supported",
           binding.path);
  Graph &graph = read.graph();
  const auto *datum = std::get_if<Datum>(binding.field);
  Node *constant = graph.createConstant(datum ? *datum : Datum());
  if (!datum)
    constant->set("value", MissingTensor{});
  // A device is held as a string, and an empty container does not show its elements' type.
  const Type &declared = read.output()->type;
  Type &type = constant->output()->type;
  if (!datum || declared.kind == Type::Kind::Device ||
      (declared.kind == type.kind && !declared.elements.empty()))
    type = declared;
  constant->output()->name = binding.path;
  // Unlike a literal, a zero-dimensional attribute never promotes like a number.
  if (type.kind == Type::Kind::Tensor && type.sizes == Indices())
    constant->set("attribute", Datum(true));
  constant->place = read.place;
  return constant->insertAfter(graph.block().paramNode())->output();
}

void requireUnused(const Value &object, const Binding &binding) {
  if (!object.hasUses())
    return;
  const Node &user = *object.uses().front().user;
  failAt(user, "passing an object of class {} to {} is not supported", binding.object()->className,
         user.kind());
}

} // namespace

void freezeAttributes(const Program &program, Graph &graph) {
  const Value *self = graph.block().paramNode()->output(0);
  ObjectTracker objects(program, self);
  std::vector<Node *> reads;
  walk(graph.block(), [&](Node *node) {
    if (node->is("prim::SetAttr"))
      failAt(*node, "the model writes the attribute '{}' of {}; that is not supported",
             node->string("name"), node->input(0)->type.str());
    if (objects.track(*node))
      reads.push_back(node);
  });

  // Reads of one attribute share a constant, so that they still alias. Going backwards frees each
  // object after the reads from it.
  std::unordered_map<const Field *, Value *> constants;
  for (; !reads.empty(); reads.pop_back()) {
    Node &read = *reads.back();
    const Binding &binding = *objects.find(read.output());
    if (binding.object()) {
      requireUnused(*read.output(), binding);
    } else if (read.output()->hasUses()) {
      Value *&constant = constants[binding.field];
      if (!constant)
        constant = insertConstant(read, binding);
      read.output()->replaceAllUsesWith(constant);
    }
    read.destroy();
  }
  requireUnused(*self, *objects.find(self));
  graph.block().paramNode()->eraseOutput(0);
}

std::unique_ptr<Graph> flatten(const Program &program, std::string_view method) {
  const Function &function = program.method(method);
  std::unique_ptr<Graph> graph = inlineCalls(program, function);
  if (function.takesSelf)
    freezeAttributes(program, *graph);
  return graph;
}

} // namespace fusejit
