#include "fusejit/Runtime/GuardPages.h"

#include <cstdint>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace fusejit {
namespace {

constexpr int pattern = 0x5a;

size_t pageBytes() { return static_cast<size_t>(getpagesize()); }
size_t wholePages(size_t bytes) { return (bytes + pageBytes() - 1) / pageBytes() * pageBytes(); }

void *allocate(size_t bytes, bool guardStart) {
  size_t usable = wholePages(bytes);
  void *mapping =
      mmap(nullptr, usable + 2 * pageBytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  char *first = static_cast<char *>(mapping) + pageBytes();
  if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, usable + 2 * pageBytes());
    return nullptr;
  }
  std::memset(first, pattern, usable);
  return guardStart ? first : first + usable - bytes;
}

void release(void *data, size_t bytes) {
  char *first = static_cast<char *>(data) - reinterpret_cast<uintptr_t>(data) % pageBytes();
  munmap(first - pageBytes(), wholePages(bytes) + 2 * pageBytes());
}

} // namespace

std::shared_ptr<const Allocator> guardPageAllocator(bool guardStart) {
  return std::make_shared<const Allocator>(
      Allocator{[guardStart](size_t bytes) { return allocate(bytes, guardStart); }, release});
}

} // namespace fusejit
