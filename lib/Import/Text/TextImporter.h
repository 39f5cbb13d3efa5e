#pragma once

#include "fusejit/IR/Program.h"

#include <filesystem>

namespace fusejit {

/// A program whose `forward` is the graph in `text`. The safetensors file need not exist: any
/// weight that it does not supply is a MissingTensor.
Program importText(std::string_view text, const std::filesystem::path &weightsPath);

} // namespace fusejit
