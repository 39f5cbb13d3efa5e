// Embeds tokenised sentences through the C++ API, with neither Python nor PyTorch in the process.

#include "fusejit/Driver/Module.h"
#include "fusejit/Support/TensorFile.h"

#include <algorithm>
#include <iostream>
#include <numeric>

namespace {

/// The file's tensors, in the order of the model's parameters.
std::vector<fusejit::Tensor> readInputs(const fusejit::Module &module, const std::string &path) {
  std::vector<fusejit::NamedTensor> tensors = fusejit::readSafetensors(path);
  std::vector<fusejit::Tensor> inputs;
  for (const fusejit::Parameter &parameter : module.parameters()) {
    auto found = std::ranges::find(tensors, parameter.name, &fusejit::NamedTensor::first);
    if (found == tensors.end())
      throw fusejit::Error(path + ": no tensor is named '" + parameter.name + "'");
    inputs.push_back(found->second);
  }
  return inputs;
}

/// The rows have length one, so their dot products are cosines.
void printSimilarities(const fusejit::Tensor &embeddings) {
  if (embeddings.dtype != fusejit::DType::Float32 || embeddings.rank() != 2)
    throw fusejit::Error("expected a row of float32 for each sentence");
  const auto *first = embeddings.as<float>();
  int64_t width = embeddings.sizes[1];
  for (int64_t row = 1; row < embeddings.sizes[0]; ++row)
    std::cout << "sentence " << row << " to sentence 0: "
              << std::inner_product(first, first + width, first + row * width, 0.0F) << '\n';
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 4) {
    std::cerr << "usage: embed MODEL.pt TOKENS.safetensors EMBEDDINGS.npy\n";
    return 1;
  }
  try {
    fusejit::Module module = fusejit::Module::load(argv[1]);
    fusejit::Tensor embeddings = module.run(readInputs(module, argv[2])).at(0);
    fusejit::writeNpy(argv[3], embeddings);
    printSimilarities(embeddings);
  } catch (const fusejit::Error &error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
