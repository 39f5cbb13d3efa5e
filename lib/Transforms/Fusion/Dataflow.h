#pragma once

#include "fusejit/IR/Primitives.h"
#include "fusejit/Transforms/Passes.h"

namespace fusejit {

/// How a step reads one operand, with the views between the two composed.
struct Read {
  /// The tensor in memory, or the index expression, that the views start from.
  Value *source;
  /// The step that computes it.
  std::optional<size_t> producer;
  /// The sizes that the step sees, after views and broadcasting.
  Indices sizes;
  /// The coordinates in `source` for those sizes.
  Indices map;
  /// Whether each element is read once, in row-major order.
  bool inOrder;
};

/// A node that computes a tensor. Views and index expressions are no steps: they are repeated in
/// each group that needs them.
struct Step {
  Node *node;
  /// Nothing for a native step or a finished group.
  std::optional<Primitive> primitive;
  std::vector<Read> reads;
  std::vector<size_t> consumers;
  /// Whether the graph returns its result.
  bool returned = false;
  /// Whether it gives the same result in every call, and so runs only once.
  bool isStatic = false;
};

/// The steps of a graph, in order.
std::vector<Step> findSteps(const Graph &graph);

/// The steps that would form one group, in order.
using Members = std::span<const size_t>;

/// Where `step` is in `members`, if it is one of them.
std::optional<size_t> positionIn(Members members, std::optional<size_t> step);
/// Whether something outside `members` needs the step's result.
bool escapes(const Step &step, Members members);

/// Why no one loop over independent rows can compute all the reductions and products of `members`,
/// each just once. Null if one can.
const char *findObstacleToRows(const std::vector<Step> &steps, Members members,
                               const PassContext &context);
/// Whether what the group would compute more than once costs less than storing and loading it.
bool recomputesLittle(const std::vector<Step> &steps, Members members, const PassContext &context);

/// Replaces each list of steps with a prim::FusionGroup. The lists come in topological order, and
/// cover all steps.
void outlineGroups(Graph &graph, const std::vector<Step> &steps,
                   const std::vector<Members> &groups);

} // namespace fusejit
