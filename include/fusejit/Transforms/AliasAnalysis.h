#pragma once

#include "fusejit/IR/Graph.h"

#include <set>

namespace fusejit {

/// Which values of unspecialised graphs may share memory, and what may be written.
///
/// It ignores the order of nodes, and puts into one set a tensor, its views, the containers that
/// hold them, all of a graph's inputs, and all attributes of one name. An op outside aten:: and
/// prim:: is the embedder's, and may write and keep whatever it is given, unless it has the
/// attribute `only_reads`.
class AliasAnalysis {
public:
  /// Several graphs, such as a model's methods, are related through their attributes.
  explicit AliasAnalysis(std::span<const Graph *const> graphs);
  explicit AliasAnalysis(const Graph &graph) : AliasAnalysis(std::array{&graph}) {}

  /// Equal for values that may alias. Nothing for a number, a string or a value that is new since.
  std::optional<size_t> setOf(const Value *value) const;
  /// Whether some node may write the value: a tensor's elements, or a container's items or theirs.
  bool isWritten(const Value *value) const;
  /// Whether a fork, an awaitable or a host op may write it, at a time that the graph does not
  /// show.
  bool isWrittenAtAnyTime(const Value *value) const;
  /// What must be written for the value to change. Each set has two such locations: the elements of
  /// its tensors, and the items of its containers.
  std::vector<size_t> locationsOf(const Value *value) const;
  /// The locations that `node` may write, its blocks included.
  std::set<size_t> writtenBy(const Node &node) const;
  bool isTensor(const Value *value) const;
  bool writesAnyTensor() const;

private:
  struct Entry {
    size_t parent;
    /// Tensor, List for any container, Int for anything immutable, or Any.
    Type::Kind kind;
    bool elementsWritten = false, itemsWritten = false, writtenAtAnyTime = false;
  };

  size_t add(const Value *value, Type::Kind inferred = Type::Kind::Any);
  size_t find(size_t entry) const;
  void unite(size_t a, size_t b);
  void unite(const Value *a, const Value *b) { unite(numbers.at(a), numbers.at(b)); }
  Type::Kind kindOf(const Value *value) const { return entries[numbers.at(value)].kind; }
  bool hasWritableItems(const Value *value) const;
  void visit(const Block &block);
  void visitControlFlow(const Node &node);
  void visitOp(const Node &node);
  void write(const Node &node, const Value *value, Type::Kind kind);

  mutable std::vector<Entry> entries;
  std::unordered_map<const Value *, size_t> numbers;
  std::map<std::string, size_t, std::less<>> attributes;
  std::unordered_multimap<const Node *, std::pair<size_t, Type::Kind>> writes;
  int deferredDepth = 0;
};

} // namespace fusejit
