#pragma once

#include "fusejit/Ops/Schema.h"
#include "fusejit/Runtime/Threads.h"

namespace fusejit {

/// Runs cat, stack or unbind on a list of any length, which would otherwise take a plan for each.
/// Gives nothing for other ops, and for arguments that call for promotion or for an error.
std::optional<Abstract> applyListOp(const Schema &schema, std::span<const Abstract> arguments,
                                    Threads &threads);

} // namespace fusejit
