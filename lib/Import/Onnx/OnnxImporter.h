#pragma once

#include "fusejit/IR/Program.h"

#include <filesystem>

namespace fusejit::onnx {

/// Whether a file that starts with `head` is an ONNX model.
bool startsLikeModel(std::string_view head);

/// Imports the contents of the file at `path`, beside which its external data lies. An op that
/// fusejit lacks becomes a node of an unknown kind.
Program importModel(std::string_view bytes, const std::filesystem::path &path);

} // namespace fusejit::onnx
