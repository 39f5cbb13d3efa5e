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
  /// Writes a loop for each of `vars`, with the step that `stepOf` gives, around `body`.
  void writeLoops(const Writer &writer, std::span<const Var> vars,
                  const std::function<int(Var)> &stepOf,
                  const std::function<void(const Writer &)> &body) const {
    if (vars.empty())
      return body(writer);
    Range range = rangeOf(vars[0]);
    Loop loop{variableOf(vars[0]), range.begin, range.end(), stepOf(vars[0])};
    writeLoops(writer.into(loop.body), vars.subspan(1), stepOf, body);
    writer.add(std::move(loop));
  }
  /// Where `stored` holds the element for the loops' current values.
  Address addressOf(const Scratch &stored) const {
    Indices local;
    for (Var var : stored.layout)
      local.push_back(Index(variableOf(var)) - rangeOf(var).begin);
    return {stored.buffer, linearize(local, stored.strides)};
  }
};

/// Each writes the loops of one kind of pass.
void writeSweep(const Box &box, size_t pass, const Writer &writer);
void writeTransposition(const Box &box, size_t position, const Writer &writer);
void writeContraction(const Box &box, size_t pass, const Writer &writer);

} // namespace fusejit::kernel
