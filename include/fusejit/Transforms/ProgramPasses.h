#pragma once

#include "fusejit/IR/Graph.h"

// The passes over a method's graph before it is specialised. Each also runs on the subgraphs of
// forks and awaitables.

namespace fusejit {

/// Learns lengths, ints, ranks and sizes from the checks on them, puts those constants in place of
/// later queries, and drops the checks that they decide.
void refineValues(Graph &graph);

/// Moves tensor work that is the same in every trip before its loop. A linear layer on step i of a
/// sequence becomes one product over all steps.
void hoistLoopInvariants(Graph &graph);

} // namespace fusejit
