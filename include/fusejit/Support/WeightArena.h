#pragma once

#include "fusejit/Support/Allocator.h"

namespace fusejit {

inline constexpr size_t hugePageBytes = 2 << 20;

/// Lays large tensors that are made together side by side on huge pages. Faulting in small pages
/// takes longer than reading and packing the weights that fill them. Each tensor gives back its own
/// pages, and may outlive the arena.
class WeightArena {
public:
  WeightArena();
  WeightArena(const WeightArena &) = delete;
  ~WeightArena();

  /// For an AllocatorScope on this thread. It is the host's own, if that was in scope.
  const std::shared_ptr<const Allocator> &allocator() const { return chosen; }

private:
  class Regions;

  std::shared_ptr<Regions> regions;
  std::shared_ptr<const Allocator> chosen;
};

} // namespace fusejit
