// Windows that slide along a loop overlap, and share their weights. A sweep that takes several
// neighbouring positions at once loads each of those elements once, and keeps it in a register.

#include "Nest.h"

#include <algorithm>
#include <set>

namespace fusejit::kernel {
namespace {

using Kind = Term::Kind;

/// A pass with fewer is not held back by its loads.
constexpr int fewestLoads = 6;
/// The share of its loads that a pass has to save, to pay for the longer code.
constexpr double leastSaving = 0.4;
/// With this many, the lines under a window and their weights no longer fit in L1.
constexpr int64_t fewestVectorsOutside = 12;

bool canRepeat(const Term &term) {
  return term.kind == Kind::Apply ? !canFail(term.op, term.dtype)
                                  : term.hasLoops() || term.operands.empty();
}

/// The vectors that are loaded for `count` neighbours.
size_t loadsFor(std::span<const Term *const> loads, Var var, const Index &extent, int count) {
  auto isBefore = [](const auto &a, const auto &b) {
    return a.first != b.first ? a.first < b.first : order(a.second, b.second) < 0;
  };
  std::set<std::pair<int, Index>, decltype(isBefore)> distinct;
  for (const Index &position : neighbouringPositions(variableOf(var), count, extent))
    for (const Term *load : loads)
      distinct.emplace(load->buffer, load->index.substitute(variableOf(var), position));
  return distinct.size();
}

/// Each neighbour holds two sums and an operand. A count that divides the extent leaves no tail.
int countFor(const Index &extent, const Target &target) {
  int most = target.vectorRegisters / 4;
  for (int count = most; count > most / 2; --count)
    if (exactDiv(extent, count))
      return count;
  return extent.isConstant() ? static_cast<int>(std::min<int64_t>(extent.constant(), most / 2 + 1))
                             : most / 2;
}

void chooseNeighbours(Nest &nest, size_t position, const ScheduleContext &context) {
  Pass &pass = nest.passes[position];
  auto var = std::find_if(pass.kept.rbegin(), pass.kept.rend(),
                          [&](Var kept) { return kept != pass.vector; });
  if (!pass.totals.empty() || pass.transposes || !pass.vector || var == pass.kept.rend())
    return;
  std::vector<const Term *> loads;
  for (const Term *term : nest.termsOf(position)) {
    if (term->free[*var] && !canRepeat(*term))
      return;
    if (term->kind == Kind::Load && term->free[*pass.vector] && !nest.storedBefore(term, position))
      loads.push_back(term);
  }
  const Index &extent = context.extent(*var);
  int count = countFor(extent, context.target);
  if (count < 2 || std::ssize(loads) < fewestLoads ||
      static_cast<double>(loadsFor(loads, *var, extent, count)) >
          (1 - leastSaving) * count * static_cast<double>(loads.size()))
    return;
  pass.neighbours = {*var, count, context.hint(*pass.vector) >= fewestVectorsOutside * pass.lanes};
  pass.unroll = 1;
}

} // namespace

Indices neighbouringPositions(Variable first, int count, const Index &extent) {
  Index start = extent == count ? 0 : Index(first, extent - (count - 1));
  Indices positions;
  for (int i = 0; i < count; ++i)
    positions.push_back(start + i);
  return positions;
}

void chooseNeighbours(Nest &nest, const ScheduleContext &context) {
  for (size_t pass = 0; pass < nest.passes.size(); ++pass)
    chooseNeighbours(nest, pass, context);
}

} // namespace fusejit::kernel
