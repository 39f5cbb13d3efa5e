#include "fusejit/Runtime/MemoryPlanner.h"

#include <algorithm>
#include <map>

namespace fusejit {

std::vector<size_t> assignBlocks(std::span<const Lifetime> lifetimes) {
  std::vector<size_t> assigned;
  std::vector<int64_t> blockBytes;
  std::multimap<size_t, size_t> busyUntil;
  std::multimap<int64_t, size_t> freeBySize;
  for (const Lifetime &tensor : lifetimes) {
    for (; !busyUntil.empty() && busyUntil.begin()->first < tensor.firstStep;
         busyUntil.erase(busyUntil.begin())) {
      // Among equals, the block freed last comes first: it is the likeliest to be in the cache.
      size_t block = busyUntil.begin()->second;
      freeBySize.emplace_hint(freeBySize.lower_bound(blockBytes[block]), blockBytes[block], block);
    }
    size_t block = blockBytes.size();
    if (freeBySize.empty()) {
      blockBytes.push_back(0);
    } else {
      // The smallest that fits, or else the one that has to grow least.
      auto best = freeBySize.lower_bound(std::min(tensor.bytes, freeBySize.rbegin()->first));
      block = best->second;
      freeBySize.erase(best);
    }
    blockBytes[block] = std::max(blockBytes[block], tensor.bytes);
    busyUntil.emplace(tensor.lastStep, block);
    assigned.push_back(block);
  }
  return assigned;
}

} // namespace fusejit
