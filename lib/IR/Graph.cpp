// Blocks and graphs: creating, cloning and walking nodes.

#include "fusejit/IR/Graph.h"

#include "fusejit/Support/Check.h"

#include <limits>

namespace fusejit {
namespace {

Value *lookUp(const ValueMap &map, Value *value) {
  auto found = map.find(value);
  return found == map.end() ? value : found->second;
}

void cloneOutputs(const Node &from, Node &to, ValueMap &map) {
  for (const Value *value : from.outputs()) {
    Value *copy = to.addOutput(value->type);
    copy->name = value->name;
    map[value] = copy;
  }
}

void cloneBlock(const Block &from, Block &to, ValueMap &map) {
  cloneOutputs(*from.paramNode(), *to.paramNode(), map);
  for (const Node *node = from.front(); node; node = node->next())
    to.append(to.paramNode()->graph().createClone(*node, map));
  for (Value *value : from.outputs())
    to.addOutput(lookUp(map, value));
}

} // namespace

Block::Block(Graph &graph, Node *owner)
    : owningNode(owner), param(graph.create("prim::Param")),
      terminator(graph.create("prim::Return")) {
  param->owningBlock = terminator->owningBlock = this;
  terminator->orderKey = std::numeric_limits<uint64_t>::max();
}

std::vector<Node *> Block::nodes() const {
  std::vector<Node *> snapshot;
  for (Node *node = first; node; node = node->next())
    snapshot.push_back(node);
  return snapshot;
}

Graph::Graph() : top(new Block(*this, nullptr)) {}

Graph::~Graph() = default;

Node *Graph::create(std::string kind, std::span<Value *const> inputs) {
  std::unique_ptr<Node> owned(new Node(*this, std::move(kind)));
  for (const Value *value : inputs)
    owned->requireUsable(value);
  Node *node = owned.get();
  allNodes.emplace(node, std::move(owned));
  for (Value *value : inputs)
    node->addInput(value);
  return node;
}

Node *Graph::createConstant(Datum value) {
  Node *node = create("prim::Constant");
  node->addOutput(Type::of(value));
  node->set("value", std::move(value));
  return node;
}

Node *Graph::createClone(const Node &node, ValueMap &map) {
  Node *copy = create(node.kind());
  try {
    for (Value *value : node.inputs())
      copy->addInput(lookUp(map, value));
    for (const Block *block : node.blocks())
      cloneBlock(*block, *copy->addBlock(), map);
  } catch (const InternalError &) {
    copy->destroy();
    throw;
  }
  copy->place = node.place;
  copy->attributeMap = node.attributeMap;
  for (auto &[name, attribute] : copy->attributeMap)
    if (auto *subgraph = std::get_if<std::shared_ptr<Graph>>(&attribute))
      *subgraph = (*subgraph)->clone();
  cloneOutputs(node, *copy, map);
  return copy;
}

std::unique_ptr<Graph> Graph::clone() const {
  auto copy = std::make_unique<Graph>();
  ValueMap map;
  cloneBlock(*top, *copy->top, map);
  return copy;
}

const Datum *constantOf(const Value *value) {
  const Node &node = *value->node();
  if (!node.is("prim::Constant"))
    return nullptr;
  auto found = node.attributes().find("value");
  return found == node.attributes().end() ? nullptr : std::get_if<Datum>(&found->second);
}

void walk(const Block &block, const std::function<void(Node *)> &visit) {
  for (Node *node : block.nodes()) {
    visit(node);
    for (const Block *inner : node->blocks())
      walk(*inner, visit);
  }
}

} // namespace fusejit
