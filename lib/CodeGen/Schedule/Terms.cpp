#include "Terms.h"

#include <algorithm>
#include <unordered_set>

namespace fusejit::kernel {

VarSet setOf(std::span<const Var> vars) {
  VarSet set;
  for (Var var : vars)
    set.set(var);
  return set;
}

std::vector<const Term *> reachableFrom(std::span<const Term *const> roots) {
  std::vector<const Term *> found;
  std::unordered_set<const Term *> seen;
  auto visit = [&](const Term *term) {
    if (seen.insert(term).second)
      found.push_back(term);
  };
  std::ranges::for_each(roots, visit);
  for (size_t next = 0; next < found.size();)
    std::ranges::for_each(found[next++]->operands, visit);
  std::ranges::sort(found, {}, &Term::id);
  return found;
}

} // namespace fusejit::kernel
