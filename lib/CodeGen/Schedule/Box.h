#pragma once

#include "Nest.h"
#include "Writer.h"

namespace fusejit::kernel {

/// The part of a loop that one work item covers.
struct Range {
  Index begin, length;
  Index end() const { return begin + length; }
};

/// One work item of a nest, as the code for its passes sees it.
struct Box {
  const Nest &nest;
  const ScheduleContext &context;
  std::unordered_map<Var, Range> outer;

  Range rangeOf(Var var) const {
    auto found = outer.find(var);
    return found == outer.end() ? Range{0, context.extent(var)} : found->second;
  }
  /// Where `stored` holds the element for the loops' current values.
  Address addressOf(const Scratch &stored) const {
    Indices local;
    for (Var var : stored.layout)
      local.push_back(Index(variableOf(var)) - rangeOf(var).begin);
    return {stored.buffer, linearize(local, stored.strides)};
  }
};

/// Writes the loops of a pass that is no contraction.
void writeSweep(const Box &box, size_t pass, const Writer &writer);
void writeContraction(const Box &box, size_t pass, const Writer &writer);

} // namespace fusejit::kernel
