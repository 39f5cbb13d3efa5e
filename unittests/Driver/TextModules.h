#pragma once

#include "Support/Fixtures.h"
#include "fusejit/Driver/Module.h"
#include "fusejit/Support/Check.h"
#include "fusejit/Support/TensorFile.h"

#include <fstream>
#include <random>

namespace fusejit::test {

/// Loads `text` as "model.ir". Its files are gone before the module first runs.
inline Module loadText(std::string_view text, const std::vector<NamedTensor> &weights = {},
                       const Options &options = {.threads = 2, .verify = true}) {
  struct Folder {
    std::string path = testing::TempDir() + "fusejit-XXXXXX";
    ~Folder() { std::filesystem::remove_all(path); }
  } folder;
  require(mkdtemp(folder.path.data()) != nullptr, "a test needs a temporary folder");
  std::ofstream(folder.path + "/model.ir") << text;
  writeSafetensors(folder.path + "/model.safetensors", weights);
  return Module::load(folder.path + "/model.ir", options);
}

/// Floats in [-1, 1] with full mantissas, so that the order of a sum shows in its bits.
inline Tensor noise(const Dims &sizes) {
  Tensor tensor = Tensor::empty(DType::Float32, sizes);
  std::mt19937 random(tensor.numel());
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::generate_n(tensor.as<float>(), tensor.numel(), [&] { return uniform(random); });
  return tensor;
}

inline Tensor vectorOf(DType dtype, std::initializer_list<int64_t> values) {
  Tensor tensor = Tensor::empty(dtype, {std::ssize(values)});
  for (int64_t position = 0; position < tensor.numel(); ++position)
    tensor.set(position, Scalar::fromInt(values.begin()[position]));
  return tensor;
}

/// Takes [rows, 256], and has packed weights, a product of activations and row reductions.
inline Module loadEncoder(int threads) {
  return loadText(R"(graph(%x : Tensor):
    %w : Float(300, 256) = prim::Constant[value=<Tensor>]()
    %shape : int[] = prim::Constant[value=[300]]()
    %last : int = prim::Constant[value=-1]()
    %projected = aten::linear(%x, %w)
    %activated = aten::gelu(%projected)
    %normal = aten::layer_norm(%activated, %shape)
    %scores = aten::linear(%x, %x)
    %weights = aten::softmax(%scores, %last)
    %y = aten::matmul(%weights, %normal)
    %total = aten::sum(%y)
    return (%y, %total))",
                  {{"w", noise({300, 256})}}, {.threads = threads, .verify = true});
}

} // namespace fusejit::test
