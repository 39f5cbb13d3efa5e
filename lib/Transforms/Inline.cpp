// Replaces calls with copies of their callees.
//
//   %fc = prim::GetAttr[name="fc"](%self)            %fc = prim::GetAttr[name="fc"](%self)
//   %y = prim::CallMethod[name="forward"](%fc, %x)   %w = prim::GetAttr[name="weight"](%fc)
//                                                    %y = aten::linear(%x, %w)

#include "ObjectTracker.h"
#include "fusejit/IR/Nesting.h"
#include "fusejit/IR/Scanner.h"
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
  if (call.outputs().size() > 1 && body.outputs().size() != 1 &&
      call.outputs().size() != body.outputs().size())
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
  std::vector<Value *> results;
  for (const Value *output : body.outputs())
    results.push_back(map.at(output));
  // Saved source takes several results as a tuple, and text IR takes them one by one.
  if (!call.outputs().empty() && call.outputs().size() != results.size()) {
    Node *adapter = call.graph().create(
        results.size() == 1 ? "prim::TupleUnpack" : "prim::TupleConstruct", results);
    for (const Value *output : call.outputs())
      adapter->addOutput(output->type);
    copies.push_back(adapter->insertBefore(&call));
    results = adapter->outputs();
  }
  for (Value *output : call.outputs())
    output->replaceAllUsesWith(results[output->index()]);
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

/// Replaces an end of a `with` statement with the call that it stands for, and returns that.
Node *callContextManager(Node &node) {
  if (node.inputs().size() != 1 || node.outputs().size() != 1)
    failAt(node, "{} takes one object and has one result", node.kind());
  Graph &graph = node.graph();
  std::vector<Value *> inputs = node.inputs();
  // No exception is on its way out.
  if (node.is("prim::Exit"))
    inputs.resize(4, graph.createConstant(Datum())->insertBefore(&node)->output());
  Node *call = graph.create("prim::CallMethod", inputs)->insertBefore(&node);
  call->set("name", Datum(std::string(node.is("prim::Exit") ? "__exit__" : "__enter__")));
  call->place = node.place;
  node.output()->replaceAllUsesWith(call->addOutput(node.output()->type));
  node.destroy();
  return call;
}

/// Replaces a call on `container[key]` with a chain of branches, which calls each submodule by
/// name. Returns the new nodes.
std::vector<Node *> branchOnKey(Node &call, const Object &container) {
  Graph &graph = call.graph();
  Node &indexing = *call.input(0)->node();
  Node *before = call.previous();
  Node *position = &call;
  auto insert = [&](const char *kind, std::vector<Value *> inputs) {
    Node *node = graph.create(kind, inputs)->insertBefore(position);
    node->place = indexing.place;
    return node;
  };
  auto constant = [&](Datum value) {
    return graph.createConstant(std::move(value))->insertBefore(position)->output();
  };
  // The first result is the call's, and each later one is that of the branch before.
  auto give = [&](Value *result) {
    if (position == &call)
      call.output()->replaceAllUsesWith(result);
    else
      position->addInput(result);
  };

  bool hasNames =
      container.className.ends_with("Dict") || indexing.input(1)->type.kind == Type::Kind::String;
  for (const auto &[name, field] : container.fields) {
    std::optional<int64_t> number = parseInteger(name);
    if (!std::holds_alternative<const Object *>(field) || (!hasNames && !number))
      continue;
    Value *key = constant(hasNames ? Datum(name) : Datum(number.value_or(0)));
    Node *branch = insert(
        "prim::If", {insert("aten::eq", {indexing.input(1), key})->addOutput({Type::Kind::Bool})});
    give(branch->addOutput(call.output()->type));
    position = branch->addBlock()->returnNode();
    Node *read = insert("prim::GetAttr", {indexing.input(0)});
    read->set("name", Datum(name));
    ValueMap map{{call.input(0), read->addOutput(call.input(0)->type)}};
    give(graph.createClone(call, map)->insertBefore(position)->output());
    position = branch->addBlock()->returnNode();
  }
  insert("prim::RaiseException",
         {constant(std::string(hasNames ? "there is no submodule of that name"
                                        : "the submodule's index is out of range")),
          constant(std::string(hasNames ? "KeyError" : "IndexError"))});
  give(insert("prim::Uninitialized", {})->addOutput(call.output()->type));

  std::vector<Node *> added;
  for (Node *node = before ? before->next() : call.block()->front(); node != &call;
       node = node->next())
    added.push_back(node);
  call.destroy();
  if (!indexing.output()->hasUses())
    indexing.destroy();
  return added;
}

class Inliner {
public:
  Inliner(const Program &program, const Value *self) : program(program), objects(program, self) {}

  void inlineCallsIn(const std::vector<Node *> &nodes, const std::string &path) {
    NestingGuard guard(depth);
    for (Node *node : nodes) {
      if (const Object *container = indexedAtRunTime(*node)) {
        inlineCallsIn(branchOnKey(*node, *container), path);
        continue;
      }
      node->place += (node->place.empty() || path.empty() ? "" : ": ") + path;
      if (node->has("Subgraph") && (node->is(kinds::fork) || node->is(kinds::awaitable)))
        node = openSubgraph(*node);
      else if (node->is("prim::Enter") || node->is("prim::Exit"))
        node = callContextManager(*node);
      objects.track(*node);
      if (node->is("prim::CallMethod"))
        inlineCall(*node, findMethod(*node, path));
      else if (node->is("prim::CallFunction"))
        inlineCall(*node, findFunction(*node, path));
      else if (auto op = program.functions.find(node->kind()); op != program.functions.end())
        inlineCall(*node, {op->first, &op->second, nullptr, path});
      else
        for (const Block *block : node->blocks())
          inlineCallsIn(block->nodes(), path);
    }
  }

private:
  /// The container, if `node` calls a submodule that a run-time key picks from one.
  const Object *indexedAtRunTime(const Node &node) const {
    if (!node.is("prim::CallMethod") || node.outputs().size() != 1 || objects.find(node.input(0)))
      return nullptr;
    const Node &source = *node.input(0)->node();
    const ObjectTracker::Binding *container = isIndexing(source) && source.outputs().size() == 1
                                                  ? objects.find(source.input(0))
                                                  : nullptr;
    return container ? container->object : nullptr;
  }

  /// The declared class of an object that is no module. Where that is an interface or unknown, it
  /// is the only class that has the method.
  std::string classOfReceiver(const Node &call) const {
    std::string declared = call.input(0)->type.str();
    if (program.findMethod(declared, call.string("name")))
      return declared;
    std::vector<std::string> candidates;
    for (const auto &[name, definition] : program.classes)
      if (!definition.isModule && program.findMethod(name, call.string("name")))
        candidates.push_back(name);
    if (candidates.size() > 1)
      failAt(call, "choosing the method '{}' by an object's class at run time is not supported",
             call.string("name"));
    return candidates.empty() ? declared : candidates.front();
  }

  /// A module's own class decides, since its declared type may be an interface.
  Callee findMethod(const Node &call, const std::string &path) const {
    const ObjectTracker::Binding *binding = objects.find(call.input(0));
    const Object *receiver = binding ? binding->object : nullptr;
    bool isModule = receiver && program.isModule(receiver->className);
    std::string className = isModule ? receiver->className : classOfReceiver(call);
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
    if (std::ranges::contains(callStack, identity))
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

std::unique_ptr<Graph> inlineCalls(const Program &program, const Function &function) {
  std::unique_ptr<Graph> graph = function.graph->clone();
  liftClosures(*graph);
  const Value *self = function.takesSelf ? graph->inputs().front() : nullptr;
  Inliner(program, self).inlineCallsIn(graph->nodes(), "");
  // Closures take copies of the constants that name functions, and may leave the originals unused.
  std::vector<Node *> unused;
  walk(graph->block(), [&](Node *node) {
    if (node->is("prim::Constant") && !node->has("value") && !node->output()->hasUses())
      unused.push_back(node);
  });
  std::ranges::for_each(unused, &Node::destroy);
  return graph;
}

} // namespace fusejit
