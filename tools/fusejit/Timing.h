#pragma once

#include "fusejit/Driver/Module.h"

#include <chrono>

namespace fusejit::cli {

using Seconds = std::chrono::duration<double>;

template <typename Body>
Seconds timeOf(Body body) {
  auto begin = std::chrono::steady_clock::now();
  body();
  return std::chrono::steady_clock::now() - begin;
}

/// Calls a freshly loaded module for about `budget`, and prints how long its calls take.
void reportTimings(const Module &module, std::span<const Datum> inputs, Seconds loadTime,
                   Seconds budget);

} // namespace fusejit::cli
