#pragma once

#include "fusejit/Transforms/Specialize.h"

namespace fusejit {

/// One walk over the region. See specialize().
Specialization interpret(const Region &region, std::span<const Pattern> arguments,
                         Assumptions &assumptions, const SpecializeOptions &options);

/// Raises an Error that lists every unknown op of the graph, with its count and first place.
[[noreturn]] void reportUnknownOps(const Graph &graph, const SpecializeOptions &options);

} // namespace fusejit
