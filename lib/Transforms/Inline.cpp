// Replaces calls with copies of their callees.
//
//   %fc = prim::GetAttr[name="fc"](%self)            %fc = prim::GetAttr[name="fc"](%self)
//   %y = prim::CallMethod[name="forward"](%fc, %x)   %w = prim::GetAttr[name="weight"](%fc)
//                                                    %y = aten::linear(%x, %w)

#include "ObjectTracker.h"
#include "fusejit/IR/Nesting.h"
#include "fusejit/Ops/Nodes.h"
#include "fusejit/Transforms/Flatten.h"

#include <algorithm>

namespace fusejit {
namespace {

/// A function, and what it is called on. One method may call itself on another object.
struct Callee {
  std::string name;
  const Function *function;
  const Object *receiver = nullptr;
  /// The submodule that its nodes belong to.
  std::string path;
};

/// One value for each of the callee's arguments, from positions, keywords and defaults.
std::vector<Value *> bindArguments(Node &call, std::span<Value *const> given,
                                   const Callee &callee) {
  const std::vector<Argument> &arguments = callee.function->arguments;
  const List *names = call.has("keywords") ? call.datum("keywords").getIf<List>() : nullptr;
  std::span<const Datum> keywords = names ? names->items : std::span<const Datum>();
  if (given.size() > arguments.size() || keywords.size() > given.size())
    failAt(call, "{} takes {} arguments, not {}", callee.name, arguments.size(), given.size());

  size_t positional = given.size() - keywords.size();
  std::vector<Value *> bound(arguments.size());
  std::ranges::copy(given.first(positional), bound.begin());
  for (size_t index = 0; index < keywords.size(); ++index) {
    const auto *keyword = keywords[index].getIf<std::string>();
    require(keyword != nullptr, "a keyword must be a string");
    size_t slot = std::ranges::find(arguments, *keyword, &Argument::name) - arguments.begin();
    if (slot == arguments.size() || bound[slot])
      failAt(call, "{} got an unknown or repeated argument '{}'", callee.name, *keyword);
    bound[slot] = given[positional + index];
  }
  for (size_t slot = 0; slot < bound.size(); ++slot) {
    if (bound[slot])
      continue;
    if (!arguments[slot].defaultValue)
      failAt(call, "{} lacks its argument '{}'", callee.name, arguments[slot].name);
    Node *constant = call.graph().createConstant(*arguments[slot].defaultValue);
    constant->place = call.place;
    bound[slot] = constant->insertBefore(&call)->output();
  }
  return bound;
}

/// Replaces `call` with a copy of the callee's body, and returns the copied nodes.
std::vector<Node *> spliceBody(Node &call, const Callee &callee) {
  const Graph &body = *callee.function->graph;
  if (call.outputs().size() != body.outputs().size())
    failAt(call, "{} has {} results, not {}", callee.name, body.outputs().size(),
           call.outputs().size());
  Node *function = call.is("prim::CallFunction") ? call.input(0)->node() : nullptr;
  std::vector<Value *> arguments =
      bindArguments(call, std::span(call.inputs()).subspan(function ? 1 : 0), callee);

  ValueMap map;
  for (const Value *input : body.inputs())
    map[input] = arguments.at(input->index());
  std::vector<Node *> copies = body.nodes();
  for (Node *&node : copies)
    node = call.graph().createClone(*node, map)->insertBefore(&call);
  for (Value *output : call.outputs())
    output->replaceAllUsesWith(map.at(body.outputs()[output->index()]));
  call.destroy();
  if (function && !function->output()->hasUses())
    function->destroy();
  return copies;
}

/// Turns a fork or an awaitable back into a closure, whose body sees the model's objects. Returns
/// the closure.
Node *openSubgraph(Node &node) {
  const Graph &body = node.subgraph();
  if (body.inputs().size() != node.inputs().size() || node.outputs().size() != 1)
    failAt(node, "{} must take its subgraph's inputs and have one result", node.kind());
  Graph &graph = node.graph();
  Node *closure = graph.create("prim::Closure")->insertBefore(&node);
  Block *block = closure->addBlock();
  ValueMap map;
  for (const Value *input : body.inputs())
    map[input] = node.input(input->index());
  for (const Node *inner : body.nodes())
    block->append(graph.createClone(*inner, map));
  for (const Value *output : body.outputs())
    block->addOutput(map.at(output));
  Node *start =
      graph.create(node.kind() + "Closure", std::array{closure->addOutput({Type::Kind::Function})});
  start->place = node.place;
  node.output()->replaceAllUsesWith(start->insertBefore(&node)->addOutput(node.output()->type));
  node.destroy();
  return closure;
}

class Inliner {
public:
  Inliner(const Program &program, const Value *self) : program(program), objects(program, self) {}

  void inlineCallsIn(const std::vector<Node *> &nodes, const std::string &path) {
    NestingGuard guard(depth);
    for (Node *node : nodes) {
      if (node->place.empty())
        node->place = path;
      if (node->has("Subgraph") && (node->is(kinds::fork) || node->is(kinds::awaitable)))
        node = openSubgraph(*node);
      objects.track(*node);
      if (node->is("prim::CallMethod"))
        inlineCall(*node, findMethod(*node, path));
      else if (node->is("prim::CallFunction"))
        inlineCall(*node, findFunction(*node, path));
      else
        for (const Block *block : node->blocks())
          inlineCallsIn(block->nodes(), path);
    }
  }

private:
  /// An object's own class decides, since its declared type may be an interface.
  Callee findMethod(const Node &call, const std::string &path) const {
    const ObjectTracker::Binding *binding = objects.find(call.input(0));
    const Object *receiver = binding ? binding->object() : nullptr;
    std::string className = receiver ? receiver->className : call.input(0)->type.str();
    const Function *method = program.findMethod(className, call.string("name"));
    if (!method)
      failAt(call, "the file has no code for the method '{}' of {}", call.string("name"),
             className);
    return {qualify(className, call.string("name")), method, receiver,
            receiver ? binding->path : path};
  }

  Callee findFunction(const Node &call, const std::string &path) const {
    const Node &constant = *call.input(0)->node();
    if (!constant.is("prim::Constant") || !constant.has("name"))
      failAt(call, "calling a function that is chosen at run time is not supported");
    auto found = program.functions.find(constant.string("name"));
    if (found == program.functions.end())
      failAt(call, "the file has no code for the function '{}'", constant.string("name"));
    return {found->first, &found->second, nullptr, path};
  }

  void inlineCall(Node &call, const Callee &callee) {
    std::pair identity(callee.function, callee.receiver);
    if (std::ranges::find(callStack, identity) != callStack.end())
      failAt(call, "{} calls itself; recursion is not supported", callee.name);
    walk(callee.function->graph->block(), [&](Node *) { ++inlinedNodes; });
    if (inlinedNodes > maxInlinedNodes)
      fail("inlining creates more than the limit of {} nodes", maxInlinedNodes);
    callStack.push_back(identity);
    inlineCallsIn(spliceBody(call, callee), callee.path);
    callStack.pop_back();
  }

  const Program &program;
  ObjectTracker objects;
  std::vector<std::pair<const Function *, const Object *>> callStack;
  size_t depth = 0;
  size_t inlinedNodes = 0;
};

} // namespace

std::unique_ptr<Graph> inlineCalls(const Program &program, const Function &method) {
  std::unique_ptr<Graph> graph = method.graph->clone();
  liftClosures(*graph);
  const Value *self = method.takesSelf ? graph->inputs().front() : nullptr;
  Inliner(program, self).inlineCallsIn(graph->nodes(), "");
  return graph;
}

} // namespace fusejit
