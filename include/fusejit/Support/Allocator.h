#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace fusejit {

inline constexpr size_t tensorAlignment = 64;

/// The host's memory, for weights, arenas and outputs. Any thread may call it, also after the
/// module is gone if an output outlives that.
struct Allocator {
  /// Gives memory that is aligned to 64 bytes, or null if there is none. `bytes` is never zero.
  std::function<void *(size_t bytes)> allocate;
  std::function<void(void *data, size_t bytes)> free;
};

/// While it lives, Tensor::empty on this thread uses `allocator`, or malloc if that is null.
class AllocatorScope {
public:
  explicit AllocatorScope(const std::shared_ptr<const Allocator> &allocator);
  explicit AllocatorScope(std::shared_ptr<const Allocator> &&) = delete;
  AllocatorScope(const AllocatorScope &) = delete;
  ~AllocatorScope();

  static std::shared_ptr<const Allocator> current();

private:
  const std::shared_ptr<const Allocator> *outer;
};

} // namespace fusejit
