#pragma once

#include "fusejit/Ops/Registry.h"

namespace fusejit {

/// Runs index_put, index_copy, index_fill or index_add. In place, it costs only what it writes, and
/// an error leaves the target as it was. Gives nothing for other ops.
std::optional<Abstract> applyIndexedWrite(const OpRegistry::Call &call);

/// An Error if the tensor is read-only or expanded.
void requireWritable(const Tensor &target);

} // namespace fusejit
