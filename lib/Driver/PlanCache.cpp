#include "PlanCache.h"

#include "fusejit/Driver/Pipeline.h"
#include "fusejit/IR/Text.h"

#include <algorithm>

namespace fusejit {
namespace {

/// Past this many, the oldest plan goes, and with it the kernels and constants that only it uses.
constexpr size_t mostPlans = 128;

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

PlanCache::PlanCache(std::unique_ptr<Graph> graph, const Options &options)
    : graph(std::move(graph)), target(Target::named(options.target)), verifyEach(options.verify),
      kernels(target) {}

std::shared_ptr<const GuardedPlan> PlanCache::find(const Signature &signature) {
  std::scoped_lock lock(plansMutex);
  auto found =
      std::ranges::find_if(plans, [&](const auto &plan) { return plan->serves(signature); });
  return found == plans.end() ? nullptr : *found;
}

std::vector<bool> PlanCache::symbolsFor(const Signature &signature) {
  std::scoped_lock lock(plansMutex);
  std::vector<bool> symbolic(signature.numbers.size());
  for (const auto &plan : plans)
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
  std::scoped_lock compiling(compileMutex);
  if (auto plan = find(signature))
    return plan;
  std::vector<bool> symbolic = symbolsFor(signature);
  Assumptions assumptions(signature.numbers);
  Specialization special = specialize(*graph, signature.patterns(symbolic), assumptions);
  optimize(*special.graph, {target, assumptions}, verifyEach);
  auto plan = std::make_shared<const GuardedPlan>(
      GuardedPlan{{signature.form, signature.numbers},
                  symbolic,
                  assumptions.guards(),
                  buildPlan(*special.graph, assumptions, kernels, constants, threads),
                  special.result});
  ++compiles;
  std::scoped_lock lock(plansMutex);
  plans.push_back(plan);
  if (plans.size() > mostPlans)
    plans.pop_front();
  return plan;
}

std::string PlanCache::explain(const Signature &signature, std::string_view stage) {
  if (stage == "import")
    return print(*graph);
  auto existing = find(signature);
  const Signature &call = existing ? existing->first : signature;
  Assumptions assumptions(call.numbers);
  Specialization special = specialize(
      *graph, call.patterns(existing ? existing->symbolic : symbolsFor(call)), assumptions);
  bool showsCode = std::ranges::count(codeFormats(), stage) > 0;
  optimize(*special.graph, {target, assumptions}, verifyEach, showsCode ? "" : stage);
  if (showsCode)
    return printKernels(*special.graph, {target, assumptions}, stage);
  return printWithGuards(*special.graph, assumptions);
}

} // namespace fusejit
