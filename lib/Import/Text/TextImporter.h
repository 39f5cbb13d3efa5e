#pragma once

#include "../Origin.h"
#include "fusejit/IR/Program.h"

namespace fusejit {

using NamedWeights = std::map<std::string, Tensor>;

/// A program whose `forward` is the graph in `text`. Its weights are copies of `given`, and those
/// of the safetensors file beside it, if there is one. Any other is a MissingTensor.
Program importText(std::string_view text, const Origin &origin, const NamedWeights &given);

} // namespace fusejit
