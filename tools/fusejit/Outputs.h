#pragma once

#include "fusejit/Driver/Module.h"

namespace fusejit::cli {

/// One value that is no container, named by its path in the result: "output", "output.0.logits".
struct Output {
  std::string name;
  Datum value;
};

/// The values in a model's result, depth first.
std::vector<Output> flatten(const Module &module, Datum result);

/// One line that gives a tensor's type, range, mean and first elements, or any other value in full.
std::string summarize(const Datum &value);

/// Writes the tensors and numbers, either all to one .safetensors file or each to a .npy file.
void writeOutputs(std::span<const Output> outputs, std::span<const std::string> paths);

} // namespace fusejit::cli
