#pragma once

#include "Timing.h"

namespace fusejit::cli {

/// Calls the module for about `budget`, and prints each step's median time, slowest first.
void reportProfile(const Module &module, std::span<const Datum> inputs, Seconds budget);

/// Writes the steps of one call in Chrome's trace format.
void writeTrace(const Module &module, std::span<const Datum> inputs, const std::string &path);

} // namespace fusejit::cli
