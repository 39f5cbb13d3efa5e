#include "PlanCache.h"

#include "fusejit/Driver/Pipeline.h"

#include <algorithm>

namespace fusejit {
namespace {

/// Past this many, the least recently used plan goes, and with it the kernels and constants that
/// only it uses.
constexpr size_t mostPlans = 128;

/// Marks the numbers of `pattern`, which are all symbols, that `type` leaves open.
void markOpen(const Pattern &pattern, const Type &type, std::vector<bool> &symbolic) {
  auto mark = [&](const Index &number) {
    if (auto symbol = number.asVariable())
      symbolic[symbol->id] = true;
  };
  if (type.kind == Type::Kind::Optional)
    return markOpen(pattern, type.elements[0], symbolic);
  if (type.kind != pattern.type.kind)
    return;
  if (type.kind == Type::Kind::Int)
    mark(pattern.number);
  if (type.sizes && type.sizes->size() == pattern.type.sizes->size())
    for (size_t dim = 0; dim < type.sizes->size(); ++dim)
      if (!(*type.sizes)[dim].isConstant())
        mark((*pattern.type.sizes)[dim]);
  for (size_t i = 0; i < pattern.items.size() && !type.elements.empty(); ++i)
    markOpen(pattern.items[i], type.elements[i % type.elements.size()], symbolic);
}

} // namespace

bool GuardedPlan::serves(const Signature &signature) const {
  if (signature.form != first.form)
    return false;
  for (size_t i = 0; i < symbolic.size(); ++i)
    if (!symbolic[i] && signature.numbers[i] != first.numbers[i])
      return false;
  return std::ranges::all_of(guards,
                             [&](const Guard &guard) { return guard.holds(signature.numbers); });
}

std::shared_ptr<const GuardedPlan> PlanCache::find(const Signature &signature) {
  std::scoped_lock lock(mutex);
  for (Entry &entry : entries)
    if (entry.plan->serves(signature)) {
      entry.lastUse = ++uses;
      return entry.plan;
    }
  return nullptr;
}

std::vector<bool> PlanCache::symbolsFor(const Signature &signature) {
  std::vector<bool> symbolic(signature.numbers.size());
  if (!declared.empty()) {
    std::vector<Pattern> patterns = signature.patterns(std::vector(symbolic.size(), true));
    for (size_t i = 0; i < declared.size(); ++i)
      if (!declared[i].defaultValue)
        markOpen(patterns[i], declared[i].type, symbolic);
  }
  std::scoped_lock lock(mutex);
  for (const auto &[plan, lastUse] : entries)
    if (plan->first.form == signature.form)
      for (size_t i = 0; i < symbolic.size(); ++i)
        symbolic[i] =
            symbolic[i] || plan->symbolic[i] || plan->first.numbers[i] != signature.numbers[i];
  return symbolic;
}

std::shared_ptr<const GuardedPlan> PlanCache::planFor(const Signature &signature,
                                                      Threads &threads) {
  if (auto plan = find(signature))
    return plan;
  std::scoped_lock compiling(engine.compileMutex);
  if (auto plan = find(signature))
    return plan;
  std::vector<bool> symbolic = symbolsFor(signature);
  Assumptions assumptions(signature.numbers);
  Specialization special = specialize(region, signature.patterns(symbolic), assumptions, options);
  optimize(*special.graph, {engine.target, assumptions}, engine.verifyEach);
  auto plan = std::make_shared<const GuardedPlan>(
      GuardedPlan{{signature.form, signature.numbers},
                  symbolic,
                  assumptions.guards(),
                  buildPlan(*special.graph, assumptions, engine.kernels, engine.constants, threads),
                  special.result});
  ++engine.compiles;
  std::scoped_lock lock(mutex);
  formLengths += std::ranges::none_of(entries, [&](const Entry &entry) {
    return entry.plan->first.form.size() == signature.form.size();
  });
  if (entries.size() == mostPlans)
    entries.erase(std::ranges::min_element(entries, {}, &Entry::lastUse));
  entries.push_back({plan, ++uses});
  return plan;
}

std::string PlanCache::explain(const Signature &signature, std::string_view stage) {
  auto existing = find(signature);
  const Signature &call = existing ? existing->first : signature;
  Assumptions assumptions(call.numbers);
  Specialization special =
      specialize(region, call.patterns(existing ? existing->symbolic : symbolsFor(call)),
                 assumptions, options);
  bool showsCode = std::ranges::count(codeFormats(), stage) > 0;
  PassContext context{engine.target, assumptions};
  optimize(*special.graph, context, engine.verifyEach, showsCode ? "" : stage);
  return showsCode ? printKernels(*special.graph, context, stage)
                   : printWithGuards(*special.graph, assumptions);
}

std::optional<std::string> PlanCache::explainNewest(std::string_view stage) {
  std::unique_lock lock(mutex);
  if (entries.empty())
    return std::nullopt;
  auto newest = entries.back().plan;
  lock.unlock();
  return explain(newest->first, stage);
}

} // namespace fusejit
