#pragma once

#include "fusejit/Driver/TestHooks.h"
#include "fusejit/Transforms/Passes.h"

namespace fusejit {

struct NamedPass {
  std::string_view name;
  void (*run)(Graph &, const PassContext &);
  /// Whether nothing can run without it. The others only save time.
  bool isRequired = false;
};

struct NamedProgramPass {
  std::string_view name;
  void (*run)(Graph &);
  bool isRequired = false;
};

/// What runs once on each method, after it is flattened, in order.
std::span<const NamedProgramPass> programPipeline();

/// What follows specialisation, in order. A pass may appear more than once.
std::span<const NamedPass> pipeline();

void runProgramPipeline(Graph &graph, bool verifyEach, const TestHooks &hooks);

/// Runs the pipeline, or as much of it as ends with the last pass named `stop`.
void optimize(Graph &graph, const PassContext &context, bool verifyEach, std::string_view stop = {},
              const TestHooks &hooks = {});

/// The graph's text, with a comment for each guard that it rests on.
std::string printWithGuards(const Graph &graph, const Assumptions &assumptions);

/// The forms that a fused graph's kernels can be shown in: "kernel", "llvm" and "asm".
std::span<const std::string_view> codeFormats();

/// Each distinct kernel of a fused graph, in one of codeFormats().
std::string printKernels(const Graph &graph, const PassContext &context, std::string_view format);

} // namespace fusejit
