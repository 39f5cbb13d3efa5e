#pragma once

#include "fusejit/Runtime/Compiler.h"

namespace fusejit {

/// Gives a plan without symbols the evaluator in place of each kernel.
class EvaluatingCompiler : public Compiler {
public:
  explicit EvaluatingCompiler(const Compiler &natives) : natives(natives) {}

  std::vector<std::shared_ptr<const CompiledKernel>> compile(std::span<const Graph *const> groups,
                                                             const Assumptions &assumptions,
                                                             Threads &threads) override;
  NativeStep stepFor(const Node &node) const override;

private:
  const Compiler &natives;
};

} // namespace fusejit
