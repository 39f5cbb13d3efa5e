#pragma once

#include "fusejit/Support/DType.h"

#include <string_view>

namespace fusejit {

/// What passes and schedules know about the CPU that kernels are for.
struct Target {
  enum class Isa : uint8_t { Avx512, Avx2, Neon };

  Isa isa;
  std::string_view name;
  int vectorBytes;
  int vectorRegisters;
  /// One core's second-level cache. It is typical for the instruction set and not read from the
  /// host, so that one target always gives one program.
  int64_t cacheBytes;

  /// "avx512", "avx2" or "neon". Empty means the best that this CPU has.
  static Target named(std::string_view name);
  bool runsOnHost() const;

  int lanes(DType dtype) const { return vectorBytes / static_cast<int>(byteSize(dtype)); }
  /// The columns of a matmul's register tile, and so of one panel of packed weights.
  int panelWidth(DType dtype, int64_t columns) const;
  /// The most rows that fit in the registers beside a panel of that width.
  int tileRows(DType dtype, int panelWidth) const;
};

} // namespace fusejit
