// Matrix products, against the FMA peak.

#include "Harness.h"
#include "Machine.h"

namespace fusejit::bench {
namespace {

void timeProduct(benchmark::State &state, const Module &module, const std::vector<Tensor> &inputs) {
  std::vector<Tensor> outputs = module.run(inputs);
  int64_t depth = inputs[0].sizes[inputs[0].rank() - 1];
  auto operations = static_cast<double>(2 * depth * outputs[0].numel());
  double seconds = timeRuns(state, module, inputs, outputs);
  reportRate(state, "FLOP", operations / seconds, measureFmaPeak());
}

/// The weight is a constant, so it is packed ahead.
void linear(benchmark::State &state) {
  constexpr std::string_view text = R"(graph(%self : __torch__.Linear, %x : Tensor):
  %weight : Tensor = prim::GetAttr[name="weight"](%self)
  %bias : Tensor = prim::GetAttr[name="bias"](%self)
  %result : Tensor = aten::linear(%x, %weight, %bias)
  return (%result)
)";
  auto [m, k, n] = std::tuple(state.range(0), state.range(1), state.range(2));
  std::vector<NamedTensor> weights{{"weight", randomTensor({n, k})}, {"bias", randomTensor({n})}};
  timeProduct(state, loadText(text, weights), {randomTensor({m, k})});
}

/// Both operands arrive with the call, as in attention.
void batchedMatmul(benchmark::State &state) {
  constexpr std::string_view text = R"(graph(%a : Tensor, %b : Tensor):
  %result : Tensor = aten::matmul(%a, %b)
  return (%result)
)";
  auto [batch, m, k, n] =
      std::tuple(state.range(0), state.range(1), state.range(2), state.range(3));
  timeProduct(state, loadText(text), {randomTensor({batch, m, k}), randomTensor({batch, k, n})});
}

BENCHMARK(linear)
    ->ArgNames({"m", "k", "n"})
    ->Args({1, 256, 256})
    ->Args({16, 384, 1536})
    ->Args({128, 384, 384})
    ->Args({128, 384, 1536})
    ->Args({128, 1536, 384})
    ->Args({64, 768, 3072})
    ->Args({77, 333, 555})
    ->Args({1024, 1024, 1024})
    ->Unit(benchmark::kMicrosecond);
BENCHMARK(batchedMatmul)
    ->ArgNames({"batch", "m", "k", "n"})
    ->Args({12, 128, 32, 128})
    ->Args({12, 128, 128, 32})
    ->Args({1, 512, 512, 512})
    ->Unit(benchmark::kMicrosecond);

} // namespace
} // namespace fusejit::bench
