#pragma once

#include "fusejit/Support/Tensor.h"

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace fusejit {

/// A model's file in memory. Nothing refers to any of this once it is loaded.
struct ModelBytes {
  std::string_view bytes;
  /// Where the file would lie; it need not exist. It names the model in messages, and ONNX's
  /// external data and text IR's .safetensors file are read from beside it. Without it, no file is
  /// read.
  std::filesystem::path origin;
  /// For text IR, ahead of those in any .safetensors file.
  std::map<std::string, Tensor> weights;
};

/// What a model was loaded from.
struct Provenance {
  /// The files that were read from beside its own, relative to its folder.
  std::set<std::string> companions;
  /// Of all that was read. It tells a changed model from the same one, but is not cryptographic.
  uint64_t digest = 0;
};

} // namespace fusejit
