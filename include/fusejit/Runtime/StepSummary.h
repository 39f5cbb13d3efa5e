#pragma once

#include "fusejit/IR/Graph.h"

namespace fusejit {

/// What a profile says of a step, whatever its sizes.
struct StepSummary {
  /// Its kinds of primitive in order, such as "matmul add erf".
  std::string name;
  /// The places of the ops that it came from.
  std::vector<std::string> places;
  /// A product counts two for each multiply-add, and a map or a reduction one for each element.
  Index flops;
  /// Of its outputs, and of as much of each input as it reads.
  Index bytes;
};

/// The name of a fusion group with this subgraph.
std::string nameOf(const Graph &group);
/// Takes a fusion group, or a native node.
StepSummary summarize(const Node &step);

} // namespace fusejit
