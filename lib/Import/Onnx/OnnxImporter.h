#pragma once

#include "../Origin.h"
#include "fusejit/IR/Program.h"

namespace fusejit::onnx {

/// Whether a file that starts with `head` is an ONNX model.
bool startsLikeModel(std::string_view head);

/// Imports the contents of the file at `origin`, beside which its external data lies. An op that
/// fusejit lacks becomes a node of an unknown kind.
Program importModel(std::string_view bytes, const Origin &origin);

} // namespace fusejit::onnx
