#include "PlanCache.h"

#include "Drawing.h"
#include "EvaluatingCompiler.h"

#include "fusejit/Driver/Pipeline.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

/// Past this many, the least recently used plan goes, and with it the kernels and constants that
/// only it uses.
constexpr size_t mostPlans = 128;

std::string describeTensors(const Pattern &pattern) {
  std::string text = pattern.type.kind != Type::Kind::Tensor
                         ? ""
                         : fmt::format(" {}{}", describeDeclared(pattern.type, {}),
                                       pattern.type.strides ? " (not contiguous)" : "");
  for (const Pattern &item : pattern.items)
    text += describeTensors(item);
  return text;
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
  if (engine.testHooks.mode == TestHooks::Mode::Evaluated)
    return symbolic;
  for (const auto &[position, size] : dynamic.findIn(signature))
    symbolic[position] = true;
  std::scoped_lock lock(mutex);
  for (const auto &[plan, lastUse] : entries)
    if (plan->first.form == signature.form)
      for (size_t i = 0; i < symbolic.size(); ++i)
        symbolic[i] =
            symbolic[i] || plan->symbolic[i] || plan->first.numbers[i] != signature.numbers[i];
  return symbolic;
}

std::unique_ptr<Graph> PlanCache::lower(GuardedPlan &plan, Assumptions &assumptions,
                                        const Inspection &inspection) const {
  assumptions = Assumptions(plan.first.numbers);
  Specialization special =
      specialize(region, plan.first.patterns(plan.symbolic), assumptions, options);
  if (inspection.remarks)
    inspection.remarks->clear();
  bool fuses = engine.testHooks.mode == TestHooks::Mode::Fused;
  optimize(*special.graph, {engine.target, assumptions, inspection.remarks, fuses},
           engine.verifyEach, inspection.stop, engine.testHooks);
  plan.guards = assumptions.guards();
  plan.result = std::move(special.result);
  return std::move(special.graph);
}

std::unique_ptr<Graph> PlanCache::lowerFor(const Signature &signature, GuardedPlan &plan,
                                           Assumptions &assumptions, const Inspection &inspection) {
  plan.symbolic = symbolsFor(signature);
  // Typical sizes give the same plan whichever call comes first, and one without the guards that a
  // size of 1 or two equal sizes would add.
  plan.first = {signature.form, dynamic.numbersWith(signature, dynamic.typical())};
  if (plan.first.numbers != signature.numbers) {
    try {
      std::unique_ptr<Graph> graph = lower(plan, assumptions, inspection);
      if (plan.serves(signature))
        return graph;
    } catch (const InternalError &) {
      throw;
    } catch (const Error &) { // NOLINT(bugprone-empty-catch): the call's own sizes may be valid
    } catch (const NeedsRuntime &) { // NOLINT(bugprone-empty-catch): likewise
    }
  }
  plan.first.numbers = signature.numbers;
  return lower(plan, assumptions, inspection);
}

std::shared_ptr<const GuardedPlan> PlanCache::planFor(const Signature &signature,
                                                      Threads &threads) {
  if (auto plan = find(signature))
    return plan;
  if (!engine.mayCompile()) {
    Pattern all{.items = signature.patterns(std::vector<bool>(signature.numbers.size()))};
    fail("strict mode compiles nothing after prepare(), and no plan serves{}; declare the "
         "dimensions that vary, or prepare for these inputs too",
         describeTensors(all));
  }
  std::scoped_lock compiling(engine.compileMutex);
  if (auto plan = find(signature))
    return plan;
  Weights::Loan loan(engine.weights, region);
  auto plan = std::make_shared<GuardedPlan>();
  Assumptions assumptions;
  std::unique_ptr<Graph> graph = lowerFor(signature, *plan, assumptions, {});
  EvaluatingCompiler evaluating(engine.kernels);
  Compiler &compiler = engine.testHooks.mode == TestHooks::Mode::Evaluated
                           ? static_cast<Compiler &>(evaluating)
                           : engine.kernels;
  plan->plan = buildPlan(*graph, assumptions, compiler, engine.constants, threads);
  plan->plan.isolatesTensors = engine.testHooks.isolatesTensors;
  engine.weights.adopt(plan->plan, plan->result);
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
  std::scoped_lock compiling(engine.compileMutex);
  Weights::Loan loan(engine.weights, region);
  bool showsCode = std::ranges::contains(codeFormats(), stage);
  std::vector<std::string> remarks;
  Inspection inspection{showsCode || stage == drawingStage ? "" : stage, &remarks};
  auto existing = find(signature);
  GuardedPlan plan = existing ? GuardedPlan{existing->first, existing->symbolic} : GuardedPlan();
  Assumptions assumptions;
  std::unique_ptr<Graph> graph = existing ? lower(plan, assumptions, inspection)
                                          : lowerFor(signature, plan, assumptions, inspection);
  if (showsCode)
    return printKernels(*graph, {engine.target, assumptions}, stage);
  if (stage == drawingStage)
    return drawRegion(*graph, number);
  std::string text = printWithGuards(*graph, assumptions);
  for (const std::string &remark : remarks)
    text += fmt::format("# not fused: {}\n", remark);
  return text;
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
