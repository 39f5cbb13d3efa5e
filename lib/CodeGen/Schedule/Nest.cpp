#include "Nest.h"

#include <algorithm>
#include <map>

namespace fusejit::kernel {

const Axis *Nest::axisOf(Var var) const {
  auto found = std::ranges::find(axes, var, &Axis::var);
  return found == axes.end() ? nullptr : &*found;
}

const Scratch *Nest::scratchOf(const Term *term) const {
  auto found = std::ranges::find_if(
      scratch, [&](const Scratch &stored) { return stored.term == term && !stored.isPacked; });
  return found == scratch.end() ? nullptr : &*found;
}

const Scratch *Nest::storedBefore(const Term *term, size_t pass) const {
  const Scratch *stored = scratchOf(term);
  return stored && stored->pass < pass ? stored : nullptr;
}

std::vector<const Term *> Nest::termsOf(size_t pass) const {
  std::map<int, const Term *, std::greater<>> found;
  auto add = [&](const Term *term) { found.emplace(term->id, term); };
  if (!passes[pass].contraction())
    for (const Term *total : passes[pass].totals)
      add(total->operands[0]);
  for (const Write *write : passes[pass].writes)
    add(write->term);
  for (size_t filled : passes[pass].fills)
    add(scratch[filled].term);
  std::vector<const Term *> terms;
  for (const auto &[id, term] : found) {
    terms.push_back(term);
    if (!storedBefore(term, pass))
      std::ranges::for_each(term->operands, add);
  }
  std::ranges::reverse(terms);
  return terms;
}

int ScheduleContext::panelWidth(const Term &contraction) const {
  constexpr int64_t wide = 1 << 20;
  const Index &columns = extent(contraction.columns);
  if (contraction.panel)
    return contraction.panel;
  return target.panelWidth(contraction.dtype, columns.isConstant() ? columns.constant() : wide);
}

std::optional<Var> rowsOf(const Term &contraction, std::span<const Var> kept) {
  auto found = std::find_if(kept.rbegin(), kept.rend(), [&](Var var) {
    return var != contraction.columns && !contraction.operands[1]->free[var];
  });
  return found == kept.rend() ? std::nullopt : std::optional(*found);
}

} // namespace fusejit::kernel
