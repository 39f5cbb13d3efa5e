#pragma once

#include "../Archive.h"
#include "fusejit/IR/Program.h"

namespace fusejit::torchscript {

/// Loads what torch.jit.save wrote. The Error for any other zip file says what it is.
Program importArchive(const Archive &archive);

} // namespace fusejit::torchscript
