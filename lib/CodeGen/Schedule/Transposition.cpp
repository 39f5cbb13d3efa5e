// The loops of a pass that turns a load's columns into rows, one square of registers at a time.

#include "Box.h"

namespace fusejit::kernel {

void writeTransposition(const Box &box, size_t position, const Writer &writer) {
  const Pass &pass = box.nest.passes[position];
  const Scratch &stored = box.nest.scratch[pass.fills[0]];
  Var columns = pass.kept[pass.kept.size() - 2];
  Var rows = pass.kept.back();
  // Along the source's rows first, so that memory is read in order.
  std::vector<Var> vars = pass.kept;
  std::swap(vars[vars.size() - 2], vars.back());
  auto stepOf = [&](Var var) { return var == rows || var == columns ? pass.lanes : 1; };
  box.writeLoops(writer, vars, stepOf, [&](const Writer &inside) {
    auto remaining = [&](Var var) {
      Range range = box.rangeOf(var);
      return exactDiv(range.length, pass.lanes)
                 ? pass.lanes
                 : inside.let(min(range.end() - Index(variableOf(var)), pass.lanes));
    };
    const Term &load = *stored.term;
    inside.add(Transpose{{load.buffer, load.index},
                         box.addressOf(stored),
                         *load.index.coefficient(variableOf(rows)),
                         stored.strides[stored.strides.size() - 2],
                         pass.lanes,
                         remaining(rows),
                         remaining(columns)});
  });
}

} // namespace fusejit::kernel
