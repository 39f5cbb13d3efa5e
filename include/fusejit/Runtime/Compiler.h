#pragma once

#include "fusejit/IR/Assumptions.h"
#include "fusejit/IR/Graph.h"
#include "fusejit/Runtime/NativeSteps.h"
#include "fusejit/Support/KernelFunction.h"

namespace fusejit {

struct CompiledKernel {
  std::shared_ptr<const KernelFunction> code;
  Index items;
  /// For each thread.
  Index scratchBytes;
  /// Roughly the number of operations on single elements.
  Index work;
};

/// Where a plan gets its kernels from.
class Compiler {
public:
  virtual ~Compiler() = default;
  /// A kernel for each fusion group's subgraph. Equal groups get the same one. A group that
  /// gets none is left to stepFor().
  virtual std::vector<std::shared_ptr<const CompiledKernel>>
  compile(std::span<const Graph *const> groups, const Assumptions &assumptions,
          Threads &threads) = 0;
  /// What runs a prim::Native node.
  virtual NativeStep stepFor(const Node &native) const = 0;
};

} // namespace fusejit
