#include "EvaluatingCompiler.h"

#include "NativeCalls.h"

#include "fusejit/IR/Evaluator.h"
#include "fusejit/IR/Primitives.h"

namespace fusejit {

std::vector<std::shared_ptr<const CompiledKernel>>
EvaluatingCompiler::compile(std::span<const Graph *const> groups, const Assumptions &, Threads &) {
  return std::vector<std::shared_ptr<const CompiledKernel>>(groups.size());
}

NativeStep EvaluatingCompiler::stepFor(const Node &node) const {
  if (!node.is(kinds::fusionGroup))
    return natives.stepFor(node);
  return [group = std::shared_ptr(node.subgraph().clone())](InputRange inputs, OutputRange outputs,
                                                            Threads &) {
    std::vector<Tensor> results = evaluate(*group, borrowAll(inputs));
    for (size_t i = 0; i < results.size(); ++i)
      copyElements(results[i], outputs[i]);
  };
}

} // namespace fusejit
