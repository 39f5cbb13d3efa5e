#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace fusejit {

/// An intermediate tensor, from the step that writes it to the last that reads it.
struct Lifetime {
  size_t firstStep, lastStep;
  /// Typical, since the real size may depend on symbols.
  int64_t bytes;
};

/// Gives each tensor a block of the arena, numbered from zero. Tensors share a block only if they
/// never live at once, so the result holds for any sizes. `lifetimes` is sorted by first step.
std::vector<size_t> assignBlocks(std::span<const Lifetime> lifetimes);

} // namespace fusejit
