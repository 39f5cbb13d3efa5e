#include "fusejit/Support/WeightArena.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <vector>

namespace fusejit {
namespace {

/// Smaller tensors would waste much of their last page.
constexpr size_t leastBytes = 64 << 10;
constexpr size_t mostSpareBytes = 64 << 20;

size_t roundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }
size_t wholePages(size_t bytes) { return roundUp(bytes, sysconf(_SC_PAGESIZE)); }

} // namespace

class WeightArena::Regions {
public:
  Regions() = default;
  Regions(const Regions &) = delete;
  ~Regions() {
    for (std::span region : mapped)
      munmap(region.data(), region.size());
  }

  void *take(size_t bytes) {
    if (bytes > unused.size() && !grow(bytes))
      return nullptr;
    void *data = unused.data();
    unused = unused.subspan(bytes);
    return data;
  }

  /// Ends the newest region. The system would otherwise fill its freed pages in again, to make huge
  /// ones of them.
  void close() {
    if (mapped.empty())
      return;
    madvise(mapped.back().data(), mapped.back().size(), MADV_NOHUGEPAGE);
    if (munmap(unused.data(), unused.size()) == 0)
      mapped.back() = mapped.back().first(mapped.back().size() - unused.size());
    unused = {};
  }

private:
  /// Regions double, and a small model stays in the first, on small pages.
  bool grow(size_t bytes) {
    close();
    size_t size = roundUp(std::max(bytes, std::min(total, mostSpareBytes)), hugePageBytes);
    void *data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
      return false;
    unused = mapped.emplace_back(static_cast<char *>(data), size);
    total += size;
    if (total > hugePageBytes)
      madvise(data, size, MADV_HUGEPAGE);
    return true;
  }

  std::vector<std::span<char>> mapped;
  std::span<char> unused;
  size_t total = 0;
};

WeightArena::WeightArena()
    : regions(std::make_shared<Regions>()), chosen(AllocatorScope::current()) {
  if (chosen)
    return;
  auto allocate = [regions = regions](size_t bytes) {
    return bytes < leastBytes ? std::aligned_alloc(tensorAlignment, roundUp(bytes, tensorAlignment))
                              : regions->take(wholePages(bytes));
  };
  auto free = [](void *data, size_t bytes) {
    if (bytes < leastBytes)
      std::free(data);
    else
      madvise(data, wholePages(bytes), MADV_DONTNEED);
  };
  chosen = std::make_shared<Allocator>(Allocator{allocate, free});
}

WeightArena::~WeightArena() { regions->close(); }

} // namespace fusejit
