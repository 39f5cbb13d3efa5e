#pragma once

#include "fusejit/IR/Assumptions.h"
#include "fusejit/IR/Graph.h"
#include "fusejit/Support/Target.h"

// The passes over specialised graphs.

namespace fusejit {

struct PassContext {
  Target target;
  Assumptions &assumptions;
  /// If given, it gets a sentence for each pair of neighbours that do not fuse.
  std::vector<std::string> *remarks = nullptr;
  /// If not, each primitive is a group of its own.
  bool fuses = true;
};

/// Composes views and applies the identities that hold for every value, NaN and -0.0 included.
void simplifyAlgebra(Graph &graph, const PassContext &context);

/// Computes each tensor in the order in which its operands lie in memory, so that a layout such as
/// a convolution's channels-last lasts through the graph, and only its ends reorder.
void carryLayouts(Graph &graph, const PassContext &context);

/// Evaluates small primitives of constants. Large ones are left to kernels, which run once.
void foldConstants(Graph &graph, const PassContext &context);

void eliminateCommonSubexpressions(Graph &graph, const PassContext &context);

void eliminateDeadCode(Graph &graph, const PassContext &context);

/// Stores each constant right-hand side of a matmul as the panels that its tiles read in order.
void packWeights(Graph &graph, const PassContext &context);

/// Gives each output a contiguous buffer of its own, by a copy where it has none.
void materializeOutputs(Graph &graph, const PassContext &context);

/// Turns a concatenation into prim::VarConcat or prim::VarStack where a kernel would not pay: it
/// has too many pieces to unroll, or nothing to fuse with.
void selectNativeSteps(Graph &graph, const PassContext &context);

/// Lays a tensor out in the order that its reader wants, where that saves the reader a division.
void chooseLayouts(Graph &graph, const PassContext &context);

/// Puts every primitive that computes something into a prim::FusionGroup.
void fuse(Graph &graph, const PassContext &context);

} // namespace fusejit
