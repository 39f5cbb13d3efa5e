#include "Compiled.h"

#include "fusejit/Driver/Pipeline.h"
#include "fusejit/Runtime/GuardPages.h"

#include <algorithm>

namespace fusejit::testing {

std::vector<Target> hostTargets() {
  std::vector<Target> targets;
  for (const char *name : {"avx512", "avx2", "neon"})
    if (Target::named(name).runsOnHost())
      targets.push_back(Target::named(name));
  return targets;
}

Tensor guardedTensor(DType dtype, const Dims &sizes, bool guardStart) {
  std::shared_ptr allocator = guardPageAllocator(guardStart);
  AllocatorScope scope(allocator);
  return Tensor::empty(dtype, sizes);
}

Compiled::Compiled(Graph &graph, const Target &target, Assumptions &assumptions, int threadLimit)
    : threads(threadLimit), kernels(target) {
  optimize(graph, {target, assumptions}, /*verifyEach=*/true);
  plan = buildPlan(graph, assumptions, kernels, constants, threads);
}

std::vector<Tensor> Compiled::run(std::span<const Tensor> inputs,
                                  std::span<const int64_t> symbols) {
  Frame frame(threads);
  frame.bind(plan, symbols);
  std::vector<Tensor> outputs;
  outputs.reserve(frame.outputCount());
  for (size_t i = 0; i < frame.outputCount(); ++i)
    outputs.push_back(guardedTensor(frame.output(i).dtype, frame.output(i).sizes));
  auto addresses = [](std::span<const Tensor> tensors) {
    std::vector<void *> found(tensors.size());
    std::ranges::transform(tensors, found.begin(), &Tensor::data);
    return found;
  };
  frame.run(addresses(inputs), addresses(outputs));
  return outputs;
}

} // namespace fusejit::testing
