// The cost of a call whose kernel does next to nothing.

#include "Harness.h"

namespace fusejit::bench {
namespace {

constexpr std::string_view text = R"(graph(%x : Tensor, %y : Tensor):
  %result : Tensor = aten::mul(%x, %y)
  return (%result)
)";

void overheadOfRunInto(benchmark::State &state) {
  Module module = loadText(text);
  std::vector<Tensor> inputs{randomTensor({1}), randomTensor({1})};
  timeRuns(state, module, inputs, module.run(inputs));
}

void overheadOfCall(benchmark::State &state) {
  Module module = loadText(text);
  std::vector<Datum> inputs{randomTensor({1}), randomTensor({1})};
  module.call(inputs);
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(module.call(inputs));
}

BENCHMARK(overheadOfRunInto);
BENCHMARK(overheadOfCall);

} // namespace
} // namespace fusejit::bench
