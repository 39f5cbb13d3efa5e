#pragma once

#include "fusejit/Driver/KernelCache.h"
#include "fusejit/Runtime/Frame.h"

namespace fusejit::testing {

/// The targets that this CPU runs.
std::vector<Target> hostTargets();

/// A contiguous tensor beside an unreadable page, since sanitizers do not see generated code.
Tensor guardedTensor(DType dtype, const Dims &sizes, bool guardStart = false);

/// A graph of primitives, optimised in place and compiled.
class Compiled {
public:
  Compiled(Graph &graph, const Target &target, Assumptions &assumptions, int threadLimit = 1);
  std::vector<Tensor> run(std::span<const Tensor> inputs, std::span<const int64_t> symbols = {});

private:
  Threads threads;
  KernelCache kernels;
  ConstantStore constants;
  Plan plan;
};

} // namespace fusejit::testing
