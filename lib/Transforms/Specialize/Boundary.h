#pragma once

#include "fusejit/Ops/Abstract.h"
#include "fusejit/Transforms/Specialize.h"

namespace fusejit {

/// A fork or an awaitable that is being inlined.
struct InlinedTask : Deferred {
  /// The region's own node that is or holds the one that made it.
  const Node *origin = nullptr;
  /// Until an awaitable has run.
  const Graph *body = nullptr;

  std::exception_ptr error;
};

/// Turns a region's arguments into values, and its results into a pattern, adding the inputs and
/// outputs of the specialised graph.
class Boundary {
public:
  Boundary(Graph &graph, Builder &builder, const SpecializeOptions &options)
      : graph(graph), builder(builder), options(options) {}

  Abstract enter(const Pattern &pattern, const std::string &name);
  Pattern leave(const Abstract &value);

private:
  Pattern leaveTensor(const TensorObject &tensor);
  Pattern leaveContainer(const Container &container);

  Graph &graph;
  Builder &builder;
  const SpecializeOptions &options;
  size_t argumentObjects = 0;
  size_t depth = 0;
  std::unordered_map<const void *, size_t> resultObjects;
  std::unordered_map<const TensorObject::Memory *, size_t> outputs;
};

} // namespace fusejit
