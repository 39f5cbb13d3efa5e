#pragma once

#include "Budget.h"
#include "fusejit/IR/Graph.h"

namespace fusejit {

using Values = std::vector<Value *>;

/// Adds the nodes that an importer translates a file into.
class NodeWriter {
public:
  /// Nodes go before `position`.
  explicit NodeWriter(Node *position) : position(position) {}

  /// A node without outputs. A null input is None.
  Node *append(const std::string &kind, const Values &inputs);
  Value *emit(const std::string &kind, const Values &inputs, Type result = {}) {
    return append(kind, inputs)->addOutput(std::move(result));
  }
  Value *constant(Datum value);
  Value *integer(int64_t value) { return constant(value); }
  /// The `count` items of a list or a tuple.
  Values unpack(Value *sequence, size_t count, const Type &item = {});
  /// Makes what `body` emits a new block of `owner`, and what it returns that block's outputs.
  void fillBlock(Node &owner, const std::function<Values(Block &)> &body);

  /// Given to each new node.
  std::string place;
  /// A body may be translated many times. Each node counts itself, and the caller its other work.
  Budget budget{"the graph"};

private:
  Node *position;
};

} // namespace fusejit
