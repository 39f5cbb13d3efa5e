#pragma once

#include "fusejit/IR/Program.h"

#include <filesystem>

namespace fusejit::torchscript {

/// Loads what torch.jit.save wrote. The Error for any other zip file says what it is.
Program importArchive(const std::filesystem::path &path);

} // namespace fusejit::torchscript
