#pragma once

#include "fusejit/IR/Type.h"

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

// SSA graphs. Every edit checks its preconditions, raises InternalError if they do not hold, and
// then leaves the graph as it was.

namespace fusejit {

class Block;
class Graph;
class Node;

struct Use {
  Node *user;
  size_t index;
};

/// A node's output or a block's input.
class Value {
public:
  /// A block's input belongs to the block's prim::Param node.
  Node *node() const { return definer; }
  size_t index() const { return position; }
  /// In no particular order.
  const std::vector<Use> &uses() const { return useList; }
  bool hasUses() const { return !useList.empty(); }
  /// The replacement must be in scope at every use.
  void replaceAllUsesWith(Value *replacement);
  /// Whether `user` may read this value: it comes later in the same block, or inside a node that
  /// does.
  bool isInScopeAt(const Node *user) const;

  /// These require a complete tensor type.
  DType dtype() const;
  const Indices &sizes() const;
  size_t rank() const { return sizes().size(); }
  /// The type's strides, or else contiguous ones.
  Indices strides() const;

  Type type;
  /// For reading only. It may be empty or repeated; the printer makes it unique.
  std::string name;

private:
  friend class Node;
  Value(Node *definer, size_t position) : definer(definer), position(position) {}

  Node *definer;
  size_t position;
  std::vector<Use> useList;
};

/// A tensor constant whose values the text left out and no weights file supplied.
struct MissingTensor {};

/// A subgraph belongs to one node: cloning the node copies it.
using Attribute =
    std::variant<Datum, Indices, std::vector<Type>, MissingTensor, std::shared_ptr<Graph>>;

using ValueMap = std::unordered_map<const Value *, Value *>;

class Node {
public:
  ~Node();
  Node(const Node &) = delete;
  Node &operator=(const Node &) = delete;

  /// Such as "aten::add" or "prim::If".
  const std::string &kind() const { return kindName; }
  bool is(std::string_view kind) const { return kindName == kind; }
  Graph &graph() const { return *owningGraph; }
  /// Null until the node is inserted.
  Block *block() const { return owningBlock; }

  const std::vector<Value *> &inputs() const { return inputList; }
  Value *input(size_t index) const;
  /// An input must be in scope. If either node is detached, inserting it checks that.
  void addInput(Value *value);
  void setInput(size_t index, Value *value);

  const std::vector<Value *> &outputs() const { return outputList; }
  Value *output(size_t index) const;
  /// The only output.
  Value *output() const;
  Value *addOutput(Type type);
  /// The output must be unused.
  void eraseOutput(size_t index);

  const std::vector<Block *> &blocks() const { return blockList; }
  Block *addBlock();

  const std::map<std::string, Attribute, std::less<>> &attributes() const { return attributeMap; }
  bool has(std::string_view name) const { return attributeMap.contains(name); }
  void set(std::string name, Attribute value);
  /// Each requires an attribute of that name and kind.
  const Datum &datum(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  const std::string &string(std::string_view name) const;
  const Indices &indices(std::string_view name) const;
  const std::vector<Type> &types(std::string_view name) const;
  /// The attribute "Subgraph".
  Graph &subgraph() const;

  /// Null at the ends of the block. Param and Return nodes are not in the list.
  Node *next() const { return nextNode; }
  Node *previous() const { return previousNode; }
  /// Program order for two nodes of one block, in O(1). Param comes first and Return last.
  bool isBefore(const Node *other) const;

  /// Inserts a detached node. Before a Return appends, and after a Param prepends.
  Node *insertBefore(Node *position);
  Node *insertAfter(Node *position);
  /// Moves an inserted node. Its inputs must still come before it, and its users after it.
  void moveBefore(Node *position);
  void moveAfter(Node *position);
  /// Frees the node and its blocks. Its outputs must be unused.
  void destroy();

  /// Where the node came from, for messages: a submodule's path, or a line of text IR.
  std::string place;

private:
  friend class Block;
  friend class Graph;
  friend class Value;
  Node(Graph &graph, std::string kind);

  void requireUsable(const Value *value) const;
  void addUse(size_t index);
  void dropUse(size_t index);
  void requireAnchor(const Node *position, Node *Block::*forbiddenEnd) const;
  void placeBefore(Node *position);
  void placeAfter(Node *position);
  void relink(Block *block, Node *predecessor);
  bool keepsScopes() const;
  void link(Block *block, Node *predecessor);
  void unlink();
  void assignOrderKey();

  std::string kindName;
  Graph *owningGraph;
  Block *owningBlock = nullptr;
  Node *nextNode = nullptr;
  Node *previousNode = nullptr;
  uint64_t orderKey = 0;
  std::vector<Value *> inputList;
  /// Where each input's use list records this node, so that dropping a use takes O(1).
  std::vector<size_t> usePositions;
  std::vector<Value *> outputList;
  std::vector<Block *> blockList;
  std::map<std::string, Attribute, std::less<>> attributeMap;
};

/// A list of nodes, with inputs and outputs of its own.
class Block {
public:
  /// The node that holds this block, or null for a graph's top block.
  Node *owner() const { return owningNode; }
  Node *paramNode() const { return param; }
  /// Uses the block's outputs.
  Node *returnNode() const { return terminator; }

  const std::vector<Value *> &inputs() const { return param->outputs(); }
  const std::vector<Value *> &outputs() const { return terminator->inputs(); }
  Value *addInput(Type type) { return param->addOutput(std::move(type)); }
  void addOutput(Value *value) { terminator->addInput(value); }

  Node *front() const { return first; }
  Node *back() const { return last; }
  /// A snapshot in program order, so a loop over it may insert, and destroy its current node.
  std::vector<Node *> nodes() const;
  Node *append(Node *node) const { return node->insertBefore(terminator); }

private:
  friend class Node;
  friend class Graph;
  Block(Graph &graph, Node *owner);

  Node *owningNode;
  Node *param;
  Node *terminator;
  Node *first = nullptr;
  Node *last = nullptr;
};

class Graph {
public:
  Graph();
  ~Graph();
  Graph(const Graph &) = delete;
  Graph &operator=(const Graph &) = delete;

  Block &block() const { return *top; }
  const std::vector<Value *> &inputs() const { return top->inputs(); }
  const std::vector<Value *> &outputs() const { return top->outputs(); }
  std::vector<Node *> nodes() const { return top->nodes(); }

  /// A detached node without outputs.
  Node *create(std::string kind, std::span<Value *const> inputs = {});
  /// A detached prim::Constant.
  Node *createConstant(Datum value);
  /// A detached deep copy of a node of any graph. Inputs are looked up in `map`, and stay as they
  /// are if absent. The copy's values are added to `map`.
  Node *createClone(const Node &node, ValueMap &map);
  std::unique_ptr<Graph> clone() const;

private:
  friend class Node;
  friend class Block;

  std::unordered_map<const Node *, std::unique_ptr<Node>> allNodes;
  std::unique_ptr<Block> top;
};

/// The value of a prim::Constant, or null if `value` is anything else or lacks its values.
const Datum *constantOf(const Value *value);

/// Calls `visit` on each node in program order, a node before those of its blocks. It may insert
/// nodes, which are not visited, but not destroy any.
void walk(const Block &block, const std::function<void(Node *)> &visit);

} // namespace fusejit
