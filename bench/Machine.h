#pragma once

// What one core can do right now. A shared machine drifts, so measure next to each benchmark.

#include <cstdint>

namespace fusejit::bench {

/// Float32 operations a second in independent fused multiply-adds, which count as two.
double measureFmaPeak();

/// Bytes a second that a loop moves when it reads one buffer and writes another, `footprint` bytes
/// in all. The footprint decides which level of the memory hierarchy that measures.
double measureBandwidth(int64_t footprint);

} // namespace fusejit::bench
