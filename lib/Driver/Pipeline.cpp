#include "fusejit/Driver/Pipeline.h"

#include "fusejit/CodeGen/LLVM/Jit.h"
#include "fusejit/CodeGen/Schedule/Schedule.h"
#include "fusejit/IR/Primitives.h"
#include "fusejit/IR/Text.h"
#include "fusejit/IR/Verifier.h"
#include "fusejit/Support/Check.h"
#include "fusejit/Transforms/Flatten.h"
#include "fusejit/Transforms/ProgramPasses.h"

namespace fusejit {
namespace {

template <typename Pass, typename Run>
void runUnderHooks(const Pass &pass, const Graph &graph, const TestHooks &hooks, Run run) {
  if (hooks.mode == TestHooks::Mode::Evaluated && !pass.isRequired)
    return;
  std::string before = hooks.onReach ? print(graph) : "";
  run();
  if (hooks.onReach && print(graph) != before)
    hooks.onReach(pass.name);
}

} // namespace

std::span<const NamedProgramPass> programPipeline() {
  static constexpr auto passes = std::to_array<NamedProgramPass>({
      {"lift-closures", liftClosures, true},
      {"refine-values", refineValues},
      {"hoist-loop-invariants", hoistLoopInvariants},
  });
  return passes;
}

std::span<const NamedPass> pipeline() {
  static constexpr auto passes = std::to_array<NamedPass>({
      {"simplify", simplifyAlgebra},
      {"carry-layouts", carryLayouts},
      // Equal constants would look different once folded.
      {"cse", eliminateCommonSubexpressions},
      {"fold-constants", foldConstants},
      {"pack-weights", packWeights},
      // Those passes leave work for it.
      {"simplify", simplifyAlgebra},
      {"cse", eliminateCommonSubexpressions},
      {"dce", eliminateDeadCode, true},
      {"materialize-outputs", materializeOutputs, true},
      {"native-steps", selectNativeSteps, true},
      {"choose-layouts", chooseLayouts},
      {"fuse", fuse, true},
  });
  return passes;
}

void runProgramPipeline(Graph &graph, bool verifyEach, const TestHooks &hooks) {
  for (const NamedProgramPass &pass : programPipeline()) {
    runUnderHooks(pass, graph, hooks, [&] { pass.run(graph); });
    if (verifyEach)
      verify(graph);
  }
}

void optimize(Graph &graph, const PassContext &context, bool verifyEach, std::string_view stop,
              const TestHooks &hooks) {
  std::span passes = pipeline();
  while (!stop.empty() && !passes.empty() && passes.back().name != stop)
    passes = passes.first(passes.size() - 1);
  if (verifyEach)
    withPlace("after specialize", [&] { verify(graph); });
  for (const NamedPass &pass : passes) {
    runUnderHooks(pass, graph, hooks, [&] {
      pass.run(graph, context);
      for (const Node *node : graph.nodes())
        if (node->is(kinds::recurrence))
          pass.run(node->subgraph(), context);
    });
    if (verifyEach)
      withPlace(fmt::format("after {}", pass.name), [&] { verify(graph); });
  }
}

std::string printWithGuards(const Graph &graph, const Assumptions &assumptions) {
  std::string text = print(graph);
  for (const Guard &guard : assumptions.guards())
    text += "# guard: " + guard.str() + "\n";
  return text;
}

std::span<const std::string_view> codeFormats() {
  static constexpr auto formats = std::to_array<std::string_view>({"kernel", "llvm", "asm"});
  return formats;
}

std::string printKernels(const Graph &graph, const PassContext &context, std::string_view format) {
  std::string text;
  std::unordered_map<std::string, int> firstWith;
  int number = 0;
  for (const Node *node : graph.nodes()) {
    if (node->is(kinds::recurrence))
      text += fmt::format("; a step of {0}\n{1}; end of {0}\n", node->kind(),
                          printKernels(node->subgraph(), context, format));
    if (!node->is(kinds::fusionGroup))
      continue;
    auto [first, isNew] = firstWith.emplace(print(node->subgraph(), {.anonymous = true}), number);
    text += fmt::format("; {}_{}", node->kind(), number++);
    if (!isNew) {
      text += fmt::format(" shares the kernel of {}_{}\n", node->kind(), first->second);
      continue;
    }
    kernel::Kernel code = kernel::schedule(node->subgraph(), context.target, context.assumptions);
    text += "\n" + (format == "kernel" ? print(code)
                    : format == "llvm" ? printLlvm(code, context.target)
                                       : printAssembly(code, context.target));
  }
  return text;
}

} // namespace fusejit
