#pragma once

#include <cstdint>

namespace fusejit {

/// Where a kernel that fails describes the offending element: at the start of its scratch memory.
struct KernelFailure {
  int64_t index, size;
};

/// Runs the work items [begin, end). `buffers` holds the inputs and then the outputs, and
/// `scratch` is 64-byte aligned. Returns 0, or one more than the failing node's position.
using KernelFunction = int32_t (*)(void *const *buffers, const int64_t *symbols, int64_t begin,
                                   int64_t end, void *scratch);

} // namespace fusejit
