#include "Workspace.h"

#include <utility>

namespace fusejit {

const GuardedPlan &Binding::bind(PlanCache &plans) {
  if (plan && signature.numbers == boundTo.numbers && signature.form == boundTo.form)
    return *plan;
  auto previous = std::move(plan);
  auto found = plans.planFor(signature, threads);
  if (found != previous || !frame.tryRebind(signature.numbers))
    frame.bind(found->plan, signature.numbers);
  if (int64_t bytes = frame.arenaBytes(); bytes != countedBytes)
    engine.arenaBytes += bytes - std::exchange(countedBytes, bytes);
  boundTo.form = signature.form;
  boundTo.numbers = signature.numbers;
  plan = std::move(found);
  return *plan;
}

void Binding::runIntoFresh(const CallOptions &options) {
  results.clear();
  outputs.clear();
  for (size_t i = 0; i < frame.outputCount(); ++i)
    outputs.push_back(
        results.emplace_back(Tensor::empty(frame.output(i).dtype, frame.output(i).sizes)).data);
  frame.run(signature.addresses, outputs, options);
}

Binding &Workbench::bindingFor(const PlanCache &plans) {
  if (bindings.size() <= plans.number)
    bindings.resize(plans.number + 1);
  if (!bindings[plans.number])
    bindings[plans.number] = std::make_unique<Binding>(plans.engine, threads);
  return *bindings[plans.number];
}

} // namespace fusejit
