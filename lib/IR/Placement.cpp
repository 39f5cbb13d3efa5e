// A node's position: insertion, moves, removal and order queries.

#include "fusejit/IR/Graph.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

/// The distance between the order keys of nodes that have room.
constexpr uint64_t keySpacing = uint64_t{1} << 32;

bool isWithin(const Node *node, const Node *ancestor) {
  while (node && node != ancestor)
    node = node->block() ? node->block()->owner() : nullptr;
  return node != nullptr;
}

/// The detached node that holds `node`, or null if its graph does.
const Node *detachedRoot(const Node *node) {
  while (node && node->block())
    node = node->block()->owner();
  return node;
}

/// Visits `node` and all that it holds, Param and Return nodes included.
template <typename NodeType, typename Visit>
void visitTree(NodeType *node, const Visit &visit) {
  visit(node);
  for (const Block *block : node->blocks()) {
    visit(block->paramNode());
    for (Node *inner = block->front(); inner; inner = inner->next())
      visitTree(inner, visit);
    visit(block->returnNode());
  }
}

} // namespace

bool Node::isBefore(const Node *other) const {
  require(other && owningBlock && owningBlock == other->owningBlock,
          "only nodes of one block have an order");
  return orderKey < other->orderKey;
}

// Dietz and Sleator's order maintenance: spread out the shortest run of n nodes that has more than
// n * n keys to itself. An insertion relabels O(log n) nodes, amortised.
void Node::assignOrderKey() {
  uint64_t key = previousNode ? previousNode->orderKey : 0;
  uint64_t count = 1;
  const Node *end = nextNode;
  for (; end && end->orderKey - key <= count * (count + 1); end = end->nextNode)
    ++count;
  uint64_t room = (end ? end : owningBlock->terminator)->orderKey - key;
  uint64_t step = std::min(room / (count + 1), keySpacing);
  for (Node *node = this; node != end; node = node->nextNode)
    node->orderKey = key += step;
}

void Node::link(Block *block, Node *predecessor) {
  owningBlock = block;
  previousNode = predecessor;
  nextNode = std::exchange(predecessor ? predecessor->nextNode : block->first, this);
  (nextNode ? nextNode->previousNode : block->last) = this;
  assignOrderKey();
}

void Node::unlink() {
  if (!owningBlock)
    return;
  (previousNode ? previousNode->nextNode : owningBlock->first) = nextNode;
  (nextNode ? nextNode->previousNode : owningBlock->last) = previousNode;
  owningBlock = nullptr;
  previousNode = nextNode = nullptr;
}

bool Node::keepsScopes() const {
  // What a detached node takes from outside itself is checked when it is inserted.
  auto isValid = [](const Value *value, const Node *user) {
    if (value->isInScopeAt(user))
      return true;
    const Node *root = detachedRoot(user);
    return root && root != detachedRoot(value->node());
  };
  bool valid = true;
  visitTree(this, [&](const Node *user) {
    for (const Value *value : user->inputList)
      valid = valid && isValid(value, user);
  });
  for (const Value *value : outputList)
    for (const Use &use : value->uses())
      valid = valid && isValid(value, use.user);
  return valid;
}

void Node::relink(Block *block, Node *predecessor) {
  if (predecessor == this)
    return;
  Block *oldBlock = owningBlock;
  Node *oldPredecessor = previousNode;
  unlink();
  link(block, predecessor);
  if (keepsScopes())
    return;
  unlink();
  if (oldBlock)
    link(oldBlock, oldPredecessor);
  internalError("{} must come after its inputs and before its users", kindName);
}

void Node::requireAnchor(const Node *position, Node *Block::*forbiddenEnd) const {
  require(!owningBlock || (this != owningBlock->param && this != owningBlock->terminator),
          "Param and Return nodes cannot move");
  require(position && position->owningBlock, "a position must be in a block");
  require(position->owningGraph == owningGraph, "a position must be in the node's graph");
  require(position != position->owningBlock->*forbiddenEnd,
          "nothing comes before a Param or after a Return");
  require(!isWithin(position, this), "a node cannot be placed next to or inside itself");
}

void Node::placeBefore(Node *position) {
  requireAnchor(position, &Block::param);
  Block *block = position->owningBlock;
  relink(block, position == block->terminator ? block->last : position->previousNode);
}

void Node::placeAfter(Node *position) {
  requireAnchor(position, &Block::terminator);
  Block *block = position->owningBlock;
  relink(block, position == block->param ? nullptr : position);
}

Node *Node::insertBefore(Node *position) {
  require(!owningBlock, "an inserted node must be detached");
  placeBefore(position);
  return this;
}

Node *Node::insertAfter(Node *position) {
  require(!owningBlock, "an inserted node must be detached");
  placeAfter(position);
  return this;
}

void Node::moveBefore(Node *position) {
  require(owningBlock != nullptr, "a moved node must be in a block");
  placeBefore(position);
}

void Node::moveAfter(Node *position) {
  require(owningBlock != nullptr, "a moved node must be in a block");
  placeAfter(position);
}

void Node::destroy() {
  require(!owningBlock || (this != owningBlock->param && this != owningBlock->terminator),
          "Param and Return nodes cannot be destroyed");
  std::vector<Node *> doomed;
  visitTree(this, [&](Node *node) {
    for (const Value *value : node->outputList)
      for (const Use &use : value->uses())
        if (!isWithin(use.user, this))
          internalError("cannot destroy {}, which {} still uses", kindName, use.user->kindName);
    doomed.push_back(node);
  });
  unlink();
  for (Node *node : doomed)
    for (size_t index = 0; index < node->inputList.size(); ++index)
      node->dropUse(index);
  Graph &graph = *owningGraph;
  for (const Node *node : doomed)
    graph.allNodes.erase(node);
}

} // namespace fusejit
