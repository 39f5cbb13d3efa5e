#pragma once

#include "NodeWriter.h"
#include "fusejit/IR/Program.h"

// Nodes that hold a call to what the file declares. Specialisation turns them into guards.

namespace fusejit {

/// Checks a tensor's dtype, rank and constant sizes.
void checkDeclaredTensor(NodeWriter &out, Value *tensor, const Type &type,
                         std::span<const Dimension> dimensions);

/// Does that for each input that is a tensor. Sizes of one name may differ: files reuse names
/// loosely, and ops check the sizes that must agree.
void checkDeclaredInputs(Function &function);

} // namespace fusejit
