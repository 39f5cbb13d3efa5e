#pragma once

#include "../Archive.h"
#include "fusejit/IR/Program.h"

namespace fusejit::pt2 {

/// Whether torch.export or AOTInductor wrote the archive.
bool isPackage(const Archive &archive);
Program importPackage(const Archive &archive);

} // namespace fusejit::pt2
