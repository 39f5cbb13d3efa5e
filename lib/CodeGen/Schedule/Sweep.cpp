// The loops of a pass that maps, reduces or scans. A vector loop runs several vectors at a time,
// and then a masked tail.

#include "Scopes.h"

#include <bit>

namespace fusejit::kernel {
namespace {

/// A float sum adds this many values in one lane before it moves them to a float64 total.
constexpr int64_t additionsPerBlock = 64;

using Regs = std::vector<Reg>;
/// Writes a loop's body, and returns what it contributes to each total.
using BodyWriter = std::function<Regs()>;

class Sweep {
public:
  Sweep(const Box &box, size_t position, const Writer &writer)
      : box(box), pass(box.nest.passes[position]), scopes(box, position, writer),
        scans(!pass.totals.empty() && pass.totals[0]->kind == Term::Kind::Scan), kept(pass.kept),
        reduced(pass.reduced) {
    for (std::vector<Var> *vars : {&kept, &reduced})
      std::ranges::stable_partition(*vars, [&](Var var) { return var != pass.vector; });
    if (pass.neighbours && pass.neighbours->hasVectorOutside)
      std::rotate(kept.begin(), kept.end() - 1, kept.end());
  }

  void run() { keptLoops(kept); }

private:
  /// A part of a loop's range with one vector width.
  struct Stretch {
    Index begin, end;
    Width width;
  };

  void eachStretch(Var var, const std::function<void(const Stretch &)> &visit) {
    Range range = box.rangeOf(var);
    if (var != pass.vector || range.length == 1)
      return visit({range.begin, range.end()});
    int64_t wide = int64_t{pass.lanes} * pass.unroll;
    const Axis *axis = box.nest.axisOf(var);
    if (range.length.isConstant() || axis) {
      int64_t longest = range.length.isConstant() ? range.length.constant() : axis->capacity;
      while (wide > pass.lanes && wide > longest)
        wide /= 2;
    }
    Index split = range.begin + floorDiv(range.length, wide) * wide;
    Index rest = mod(range.length, wide);
    if (split != range.begin)
      visit({range.begin, split, {static_cast<int>(wide)}});
    if (!rest.isConstant())
      return visit({split, range.end(), {pass.lanes, range.end() - Index(variableOf(var))}});
    int64_t last = rest.constant() % pass.lanes;
    if (auto whole = static_cast<uint64_t>(rest.constant() - last); whole > 0)
      visit({split,
             range.end() - last,
             {std::has_single_bit(whole) ? static_cast<int>(whole) : pass.lanes}});
    if (last > 0)
      visit({range.end() - last, range.end(), {pass.lanes, last}});
  }

  void keptLoops(std::span<const Var> vars) {
    if (vars.empty())
      return innermostKept();
    if (pass.neighbours && vars[0] == pass.neighbours->var)
      return loopOverNeighbours(vars);
    eachStretch(vars[0], [&](const Stretch &stretch) { keptLoop(vars, stretch); });
  }

  void keptLoop(std::span<const Var> vars, const Stretch &stretch) {
    Loop loop{variableOf(vars[0]), stretch.begin, stretch.end, stretch.width.lanes};
    scopes.push(loop.body, vars[0], stretch.width);
    keptLoops(vars.subspan(1));
    scopes.pop();
    scopes.writer().add(std::move(loop));
  }

  void loopOverNeighbours(std::span<const Var> vars) {
    Var var = pass.neighbours->var;
    int count = pass.neighbours->count;
    Range range = box.rangeOf(var);
    const Index &extent = box.context.extent(var);
    Index split = range.begin + floorDiv(range.length, count) * count;
    const Axis *axis = box.nest.axisOf(var);
    bool isWhole = exactDiv(extent, count) && (!axis || exactDiv(axis->block, count));
    Loop loop{scopes.writer().newVariable(), range.begin, isWhole ? range.end() : split, count};
    scopes.pushSeveral(loop.body, var, neighbouringPositions(loop.variable, count, extent));
    keptLoops(vars.subspan(1));
    scopes.pop();
    scopes.writer().add(std::move(loop));
    if (!isWhole)
      keptLoop(vars, {split, range.end()});
  }

  void innermostKept() {
    Regs totals = reducedLoops(reduced);
    if (scans)
      return;
    for (size_t i = 0; i < totals.size(); ++i) {
      Reg total = scopes.writer().fold(pass.totals[i]->op, totals[i], scopes.width().lanes);
      scopes.store(total, box.addressOf(*box.nest.scratchOf(pass.totals[i])));
    }
  }

  /// The totals over `vars`. If one of those is the vector loop, each lane has a part of them.
  Regs reducedLoops(std::span<const Var> vars) {
    if (vars.empty())
      return element();
    Regs totals;
    eachStretch(vars[0], [&](const Stretch &stretch) {
      Regs part = accumulate(vars[0], stretch, [&] { return reducedLoops(vars.subspan(1)); });
      for (size_t i = 0; i < totals.size(); ++i)
        part[i] = scopes.writer().compute(pass.totals[i]->op, {totals[i], part[i]});
      totals = std::move(part);
    });
    if (totals.empty())
      for (const Term *total : pass.totals)
        totals.push_back(scopes.writer().constant(identityOf(total->op, total->dtype)));
    return totals;
  }

  Regs element() {
    for (const Write *write : pass.writes)
      scopes.storeEach(write->term, write->to);
    for (size_t filled : pass.fills) {
      const Scratch &stored = box.nest.scratch[filled];
      scopes.storeEach(stored.term, box.addressOf(stored));
    }
    Regs values;
    for (const Term *total : pass.totals)
      values.push_back(scopes.valueOf(total->operands[0]));
    return values;
  }

  static bool isFloatSum(const Term *total) {
    return total->op == ScalarOp::Add && isFloat(total->dtype);
  }

  /// Rounding errors grow with the length of a running sum, so long ones go in blocks.
  Regs accumulate(Var var, const Stretch &stretch, const BodyWriter &body) {
    int64_t block = additionsPerBlock * stretch.width.lanes;
    Index length = stretch.end - stretch.begin;
    if (scans || stretch.width.active || std::ranges::none_of(pass.totals, isFloatSum) ||
        provablyNonNegative(2 * block - length))
      return carry(variableOf(var), var, stretch, stretch.width.lanes, body);
    Variable start = scopes.writer().newVariable();
    auto convert = [&](Regs totals, bool widen) {
      for (size_t i = 0; i < totals.size(); ++i)
        if (isFloatSum(pass.totals[i]))
          totals[i] =
              scopes.writer().cast(totals[i], widen ? DType::Float64 : pass.totals[i]->dtype);
      return totals;
    };
    return convert(
        carry(start, std::nullopt, {stretch.begin, stretch.end}, block,
              [&] {
                Stretch part{Index(start), min(Index(start) + block, stretch.end), stretch.width};
                return convert(carry(variableOf(var), var, part, stretch.width.lanes, body), true);
              }),
        false);
  }

  /// A loop that combines what `body` gives into running totals.
  Regs carry(Variable counter, std::optional<Var> var, const Stretch &stretch, int64_t step,
             const BodyWriter &body) {
    const Writer &outside = scopes.writer();
    Loop loop{counter, stretch.begin, stretch.end, step};
    scopes.push(loop.body, var, stretch.width);
    const Writer &inside = scopes.writer();
    Regs values = body();
    for (size_t i = 0; i < values.size(); ++i) {
      const Term *total = pass.totals[i];
      int lanes = std::max(values[i].lanes, scopes.width().lanes);
      Carried carried{outside.constant(identityOf(total->op, values[i].dtype), lanes),
                      inside.newReg(values[i].dtype, lanes)};
      carried.next = inside.compute(total->op, {carried.current, values[i]});
      if (stretch.width.active) {
        Reg mask = inside.define(Mask{inside.newReg(DType::Bool, lanes), *stretch.width.active});
        carried.next = inside.compute(ScalarOp::Select, {mask, carried.next, carried.current});
      }
      if (scans)
        scopes.store(carried.next, box.addressOf(*box.nest.scratchOf(total)));
      values[i] = carried.result = outside.newReg(values[i].dtype, lanes);
      loop.carried.push_back(carried);
    }
    scopes.pop();
    outside.add(std::move(loop));
    if (stretch.width.lanes > 1)
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = outside.fold(pass.totals[i]->op, values[i], pass.lanes);
    return values;
  }

  const Box &box;
  const Pass &pass;
  Scopes scopes;
  bool scans;
  /// The pass's loops, with the vector loop last, unless its neighbours want that first.
  std::vector<Var> kept, reduced;
};

} // namespace

void writeSweep(const Box &box, size_t pass, const Writer &writer) {
  Sweep(box, pass, writer).run();
}

} // namespace fusejit::kernel
