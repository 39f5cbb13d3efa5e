#include "Harness.h"

#include "fusejit/Support/Check.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <random>

namespace fusejit::bench {
namespace {

struct TemporaryFolder {
  std::string path = std::filesystem::temp_directory_path() / "fusejit-bench-XXXXXX";

  TemporaryFolder() {
    if (!mkdtemp(path.data()))
      fail("cannot create {}", path);
  }
  ~TemporaryFolder() { std::filesystem::remove_all(path); }
};

} // namespace

Tensor randomTensor(const Dims &sizes) {
  static std::minstd_rand generator;
  std::normal_distribution<float> normal;
  Tensor tensor = Tensor::empty(DType::Float32, sizes);
  std::generate_n(tensor.as<float>(), tensor.numel(), [&] { return normal(generator); });
  return tensor;
}

Module loadText(std::string_view text, std::span<const NamedTensor> weights, int threads) {
  TemporaryFolder folder;
  std::ofstream(folder.path + "/model.ir") << text;
  if (!weights.empty())
    writeSafetensors(folder.path + "/model.safetensors", weights);
  return Module::load(folder.path + "/model.ir", {.threads = threads});
}

double timeRuns(benchmark::State &state, const Module &module, std::span<const Tensor> inputs,
                std::span<const Tensor> outputs) {
  auto begin = std::chrono::steady_clock::now();
  for ([[maybe_unused]] auto iteration : state)
    module.runInto(inputs, outputs);
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - begin;
  return elapsed.count() / static_cast<double>(state.iterations());
}

void reportRate(benchmark::State &state, const std::string &unit, double rate, double peak) {
  state.counters["G" + unit + "/s"] = rate / 1e9;
  state.counters["peak"] = peak / 1e9;
  state.counters["percent"] = 100 * rate / peak;
}

} // namespace fusejit::bench
