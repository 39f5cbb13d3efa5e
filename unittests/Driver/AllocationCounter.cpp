#include "AllocationCounter.h"

#include <atomic>
#include <cerrno>
#include <cstddef>

namespace {

constinit std::atomic<int64_t> allocations = 0;

} // namespace

int64_t fusejit::test::allocationCount() { return allocations; }

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

// A sanitizer owns the allocator, and reports each allocation here.
void __sanitizer_malloc_hook(const volatile void *, size_t) { ++allocations; }

#else

// An executable's definitions replace glibc's for every library in the process.
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *old, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

void *malloc(size_t bytes) noexcept {
  ++allocations;
  return __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes) noexcept {
  ++allocations;
  return __libc_calloc(count, bytes);
}

void *realloc(void *old, size_t bytes) noexcept {
  ++allocations;
  return __libc_realloc(old, bytes);
}

void *memalign(size_t alignment, size_t bytes) noexcept {
  ++allocations;
  return __libc_memalign(alignment, bytes);
}

void *aligned_alloc(size_t alignment, size_t bytes) noexcept { return memalign(alignment, bytes); }

int posix_memalign(void **result, size_t alignment, size_t bytes) noexcept {
  *result = memalign(alignment, bytes);
  return *result ? 0 : ENOMEM;
}

#endif
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
