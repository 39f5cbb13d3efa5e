// Kernels that pass over their data once, against a plain loop over as many bytes.

#include "Harness.h"
#include "Machine.h"

namespace fusejit::bench {
namespace {

constexpr int64_t columns = 768;

int64_t bytesOf(std::span<const Tensor> tensors) {
  int64_t bytes = 0;
  for (const Tensor &tensor : tensors)
    bytes += checkedByteSize(tensor.dtype, tensor.sizes);
  return bytes;
}

/// The program takes `matrices` inputs with the benchmark's number of rows, and then `vectors`.
void timeStreaming(benchmark::State &state, std::string_view text, int matrices, int vectors) {
  std::vector<Tensor> inputs(matrices + vectors);
  for (int index = 0; index < matrices + vectors; ++index)
    inputs[index] = randomTensor(index < matrices ? Dims{state.range(0), columns} : Dims{columns});
  Module module = loadText(text);
  std::vector<Tensor> outputs = module.run(inputs);
  int64_t bytes = bytesOf(inputs) + bytesOf(outputs);
  double seconds = timeRuns(state, module, inputs, outputs);
  reportRate(state, "B", static_cast<double>(bytes) / seconds, measureBandwidth(bytes));
}

void multiplyAdd(benchmark::State &state) {
  constexpr std::string_view text = R"(graph(%x : Tensor, %y : Tensor):
  %one : int = prim::Constant[value=1]()
  %product : Tensor = aten::mul(%x, %y)
  %result : Tensor = aten::add(%product, %x, %one)
  return (%result)
)";
  timeStreaming(state, text, /*matrices=*/2, /*vectors=*/0);
}

void biasGelu(benchmark::State &state) {
  constexpr std::string_view text = R"(graph(%x : Tensor, %bias : Tensor):
  %one : int = prim::Constant[value=1]()
  %exact : str = prim::Constant[value="none"]()
  %sum : Tensor = aten::add(%x, %bias, %one)
  %result : Tensor = aten::gelu(%sum, %exact)
  return (%result)
)";
  timeStreaming(state, text, /*matrices=*/1, /*vectors=*/1);
}

void softmax(benchmark::State &state) {
  constexpr std::string_view text = R"(graph(%x : Tensor):
  %last : int = prim::Constant[value=-1]()
  %none : NoneType = prim::Constant()
  %result : Tensor = aten::softmax(%x, %last, %none)
  return (%result)
)";
  timeStreaming(state, text, /*matrices=*/1, /*vectors=*/0);
}

void layerNorm(benchmark::State &state) {
  constexpr std::string_view text = R"(graph(%x : Tensor, %weight : Tensor, %bias : Tensor):
  %shape : int[] = aten::size(%weight)
  %epsilon : float = prim::Constant[value=1.0e-05]()
  %cudnn : bool = prim::Constant[value=0]()
  %result : Tensor = aten::layer_norm(%x, %shape, %weight, %bias, %epsilon, %cudnn)
  return (%result)
)";
  timeStreaming(state, text, /*matrices=*/1, /*vectors=*/2);
}

/// From the first-level cache to main memory.
void acrossCaches(benchmark::internal::Benchmark *family) {
  family->ArgName("rows")->Arg(4)->Arg(64)->Arg(1024)->Arg(16384)->Unit(benchmark::kMicrosecond);
}

BENCHMARK(multiplyAdd)->Apply(acrossCaches);
BENCHMARK(biasGelu)->Apply(acrossCaches);
BENCHMARK(softmax)->Apply(acrossCaches);
BENCHMARK(layerNorm)->Apply(acrossCaches);

} // namespace
} // namespace fusejit::bench
