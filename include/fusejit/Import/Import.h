#pragma once

#include "fusejit/IR/Program.h"
#include "fusejit/Support/ModelSource.h"

#include <filesystem>

namespace fusejit {

/// Loads a TorchScript archive, or text IR with the weights in the .safetensors file of the same
/// stem. The contents decide which. The program's graphs are verified, and it owns all its data.
/// An Error starts with the path, and names the format of a file that is neither.
Program importModel(const std::filesystem::path &path);
/// The same, from `memory` if there is any. Then `path` only names the model in errors.
Program importModel(const std::filesystem::path &path, const ModelBytes *memory,
                    Provenance &provenance);

} // namespace fusejit
