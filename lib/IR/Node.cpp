// Values, and a node's inputs, outputs and attributes.

#include "fusejit/IR/Graph.h"
#include "fusejit/Support/Check.h"

namespace fusejit {
namespace {

/// Whether `node` is reachable from its graph's top block.
bool isAttached(const Node *node) {
  while (node->block() && node->block()->owner())
    node = node->block()->owner();
  return node->block() != nullptr;
}

template <typename T>
const T &attributeAs(const Node &node, std::string_view name) {
  auto found = node.attributes().find(name);
  if (found == node.attributes().end())
    internalError("{} has no attribute '{}'", node.kind(), name);
  if (const T *value = std::get_if<T>(&found->second))
    return *value;
  internalError("attribute '{}' of {} is of another kind", name, node.kind());
}

template <typename T>
const T &datumAs(const Node &node, std::string_view name) {
  const Datum &datum = node.datum(name);
  if (!datum.is<T>())
    internalError("attribute '{}' of {} is of another kind", name, node.kind());
  return datum.get<T>();
}

} // namespace

void Value::replaceAllUsesWith(Value *replacement) {
  require(replacement != nullptr, "a replacement must not be null");
  if (replacement == this)
    return;
  for (const Use &use : useList)
    use.user->requireUsable(replacement);
  while (!useList.empty()) {
    Use use = useList.back();
    use.user->setInput(use.index, replacement);
  }
}

bool Value::isInScopeAt(const Node *user) const {
  while (user && user->block()) {
    if (user->block() == definer->block())
      return definer->isBefore(user);
    user = user->block()->owner();
  }
  return false;
}

DType Value::dtype() const {
  if (!type.dtype)
    internalError("a value of type {} has no dtype", type.str());
  return *type.dtype;
}

const Indices &Value::sizes() const {
  if (!type.sizes)
    internalError("a value of type {} has no sizes", type.str());
  return *type.sizes;
}

Indices Value::strides() const { return type.strides ? *type.strides : contiguousStrides(sizes()); }

Node::Node(Graph &graph, std::string kind) : kindName(std::move(kind)), owningGraph(&graph) {}

Node::~Node() {
  for (const Value *value : outputList)
    delete value;
  for (const Block *block : blockList)
    delete block;
}

void Node::requireUsable(const Value *value) const {
  require(value != nullptr, "an input must not be null");
  require(value->node()->owningGraph == owningGraph, "an input must belong to its user's graph");
  require(value->node() != this, "a node cannot use its own output");
  require(value->isInScopeAt(this) || !isAttached(this) || !isAttached(value->node()),
          "an input must be in scope at its user");
}

void Node::addUse(size_t index) {
  std::vector<Use> &uses = inputList[index]->useList;
  usePositions[index] = uses.size();
  uses.push_back({this, index});
}

void Node::dropUse(size_t index) {
  std::vector<Use> &uses = inputList[index]->useList;
  Use moved = uses.back();
  uses[usePositions[index]] = moved;
  moved.user->usePositions[moved.index] = usePositions[index];
  uses.pop_back();
}

Value *Node::input(size_t index) const {
  if (index >= inputList.size())
    internalError("{} has no input {}", kindName, index);
  return inputList[index];
}

void Node::addInput(Value *value) {
  requireUsable(value);
  inputList.push_back(value);
  usePositions.emplace_back();
  addUse(inputList.size() - 1);
}

void Node::setInput(size_t index, Value *value) {
  if (input(index) == value)
    return;
  requireUsable(value);
  dropUse(index);
  inputList[index] = value;
  addUse(index);
}

Value *Node::output(size_t index) const {
  if (index >= outputList.size())
    internalError("{} has no output {}", kindName, index);
  return outputList[index];
}

Value *Node::output() const {
  if (outputList.size() != 1)
    internalError("{} has {} outputs, not one", kindName, outputList.size());
  return outputList.front();
}

Value *Node::addOutput(Type type) {
  Value *value = outputList.emplace_back(new Value(this, outputList.size()));
  value->type = std::move(type);
  return value;
}

void Node::eraseOutput(size_t index) {
  require(!output(index)->hasUses(), "an erased output must be unused");
  delete outputList[index];
  outputList.erase(outputList.begin() + static_cast<ptrdiff_t>(index));
  for (size_t later = index; later < outputList.size(); ++later)
    outputList[later]->position = later;
}

Block *Node::addBlock() { return blockList.emplace_back(new Block(*owningGraph, this)); }

void Node::set(std::string name, Attribute value) {
  const auto *graph = std::get_if<std::shared_ptr<Graph>>(&value);
  require(!graph || (*graph && graph->get() != owningGraph), "a subgraph must be another graph");
  attributeMap.insert_or_assign(std::move(name), std::move(value));
}

const Datum &Node::datum(std::string_view name) const { return attributeAs<Datum>(*this, name); }

int64_t Node::integer(std::string_view name) const { return datumAs<int64_t>(*this, name); }

const std::string &Node::string(std::string_view name) const {
  return datumAs<std::string>(*this, name);
}

const Indices &Node::indices(std::string_view name) const {
  return attributeAs<Indices>(*this, name);
}

const std::vector<Type> &Node::types(std::string_view name) const {
  return attributeAs<std::vector<Type>>(*this, name);
}

Graph &Node::subgraph() const { return *attributeAs<std::shared_ptr<Graph>>(*this, "Subgraph"); }

} // namespace fusejit
