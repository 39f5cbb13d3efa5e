// The cost of a call whose kernel does next to nothing.

#include "Harness.h"
#include "fusejit.h"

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

void overheadFromC(benchmark::State &state) {
  fusejit_module *module = nullptr;
  fusejit_load_bytes(text.data(), text.size(), nullptr, nullptr, &module);
  std::array<float, 3> values{};
  int64_t size = 1;
  std::array<DLTensor, 3> tensors;
  for (size_t i = 0; i < tensors.size(); ++i)
    tensors[i] = {&values[i], {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &size};
  auto run = [&] { return fusejit_run_into(module, tensors.data(), 2, &tensors[2], 1, nullptr); };
  if (run() != FUSEJIT_OK)
    state.SkipWithError(fusejit_last_error());
  for ([[maybe_unused]] auto iteration : state)
    run();
  fusejit_free_module(module);
}

BENCHMARK(overheadOfRunInto);
BENCHMARK(overheadFromC);
BENCHMARK(overheadOfCall);

} // namespace
} // namespace fusejit::bench
