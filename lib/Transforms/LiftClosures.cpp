// Turns each closure that is forked or made awaitable into a node with a subgraph.
//
//   %c = prim::Closure()                   %f = prim::fork_0(%x)
//     block0():                          with prim::fork_0 = graph(%x):
//       %y = aten::neg(%x)                 %y = aten::neg(%x)
//       -> (%y)                            return (%y)
//   %f = prim::forkClosure(%c)
//
// A closure may instead hold a subgraph that takes one tuple, its context. What is forked is then
// the pair of the closure and a tuple of the captured values.

#include "ObjectTracker.h"
#include "fusejit/Ops/Nodes.h"
#include "fusejit/Transforms/Flatten.h"

#include <algorithm>

namespace fusejit {
namespace {

/// A copy of a closure's body, and the values that it takes.
struct Lifted {
  std::shared_ptr<Graph> body = std::make_shared<Graph>();
  std::vector<Value *> captures;

  Value *capture(Value *outer) {
    captures.push_back(outer);
    Value *input = body->block().addInput(outer->type);
    input->name = outer->name;
    return input;
  }

  void copy(const Block &source, ValueMap &map) const {
    for (const Node *node : source.nodes())
      body->block().append(body->createClone(*node, map));
    body->block().addOutput(map.at(source.outputs().front()));
  }
};

/// Captures go in the order of their first use. Constants are copied, so that weights are packed.
Lifted liftBlock(const Node &closure) {
  Lifted lifted;
  ValueMap map;
  std::function<void(const Block &)> captureIn = [&](const Block &block) {
    std::vector<Node *> users = block.nodes();
    users.push_back(block.returnNode());
    for (const Node *user : users) {
      for (Value *input : user->inputs()) {
        if (map.contains(input) || !input->isInScopeAt(&closure))
          continue;
        if (input->node()->is("prim::Constant"))
          lifted.body->block().append(lifted.body->createClone(*input->node(), map));
        else
          map[input] = lifted.capture(input);
      }
      for (const Block *inner : user->blocks())
        captureIn(*inner);
    }
  };
  captureIn(*closure.blocks().front());
  lifted.copy(*closure.blocks().front(), map);
  return lifted;
}

Lifted liftSubgraph(const Graph &source, const Node &context) {
  Lifted lifted;
  std::vector<Value *> inputs;
  for (Value *captured : context.inputs())
    inputs.push_back(lifted.capture(captured));
  Node *tuple = lifted.body->block().append(lifted.body->create("prim::TupleConstruct", inputs));
  ValueMap map{{source.inputs().front(), tuple->addOutput(context.output()->type)}};
  lifted.copy(source.block(), map);
  for (const Use &use : std::vector(tuple->output()->uses())) {
    if (!use.user->is("prim::TupleUnpack") || use.user->outputs().size() != inputs.size())
      continue;
    for (Value *item : use.user->outputs())
      item->replaceAllUsesWith(inputs[item->index()]);
    use.user->destroy();
  }
  if (!tuple->output()->hasUses())
    tuple->destroy();
  return lifted;
}

bool isTuple(const Node &node) {
  return node.is("prim::TupleConstruct") && node.outputs().size() == 1;
}

Lifted lift(const Node &start, const Node &closure, const Node *context) {
  bool holdsSubgraph = closure.has("Subgraph");
  if (!closure.is("prim::Closure") || closure.blocks().size() != (holdsSubgraph ? 0 : 1) ||
      (holdsSubgraph && !(context && isTuple(*context))))
    failAt(start, "{} takes a closure with its captured values, not the result of {}", start.kind(),
           closure.kind());
  const Block &body = holdsSubgraph ? closure.subgraph().block() : *closure.blocks().front();
  if (body.inputs().size() != (holdsSubgraph ? 1 : 0))
    failAt(start, "{} cannot take a closure with parameters", start.kind());
  if (body.outputs().size() != 1)
    failAt(start, "a closure must have one result, not {}", body.outputs().size());
  return holdsSubgraph ? liftSubgraph(closure.subgraph(), *context) : liftBlock(closure);
}

void replace(Node &start) {
  if (start.inputs().size() != 1 || start.outputs().size() != 1)
    failAt(start, "{} takes one closure and has one result", start.kind());
  Node *operand = start.input(0)->node();
  bool isPair = isTuple(*operand) && operand->inputs().size() == 2;
  Node *closure = isPair ? operand->input(0)->node() : operand;
  Node *context = isPair ? operand->input(1)->node() : nullptr;
  Lifted lifted = lift(start, *closure, context);

  bool forks = start.is("prim::forkClosure");
  Node *node = start.graph().create(forks ? kinds::fork : kinds::awaitable, lifted.captures);
  node->place = start.place;
  Value *result = node->addOutput(Type::holding(forks ? Type::Kind::Future : Type::Kind::Await,
                                                {lifted.body->outputs().front()->type}));
  result->name = start.output()->name;
  node->set("Subgraph", std::move(lifted.body));
  node->insertBefore(&start);
  start.output()->replaceAllUsesWith(result);
  start.destroy();

  bool hasContext = context && isTuple(*context);
  for (Node *spent : {isPair ? operand : nullptr, hasContext ? context : nullptr, closure})
    if (spent && std::ranges::none_of(spent->outputs(), &Value::hasUses))
      spent->destroy();
}

/// A closure comes before its forks, so its own are lifted by the time that it is copied.
void liftIn(const Block &block) {
  for (Node *node : block.nodes()) {
    for (const Block *inner : node->blocks())
      liftIn(*inner);
    if (node->has("Subgraph"))
      liftIn(node->subgraph().block());
    if (node->is("prim::forkClosure") || node->is("prim::awaitableClosure"))
      replace(*node);
  }
}

} // namespace

void liftClosures(Graph &graph) { liftIn(graph.block()); }

} // namespace fusejit
