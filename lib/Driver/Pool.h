#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace fusejit {

/// Objects that one thread at a time uses, and that are worth keeping between uses.
template <typename T>
class Pool {
  struct GiveBack {
    Pool *pool;
    void operator()(T *used) const {
      std::scoped_lock lock(pool->mutex);
      pool->idle.emplace_back(used);
    }
  };

public:
  /// An idle object, or else a new one made from `arguments`. It returns when the lease ends.
  template <typename... Arguments>
  std::unique_ptr<T, GiveBack> lease(Arguments &...arguments) {
    std::scoped_lock lock(mutex);
    if (idle.empty()) {
      // Giving it back then cannot fail.
      idle.reserve(++made);
      idle.push_back(std::make_unique<T>(arguments...));
    }
    std::unique_ptr<T, GiveBack> leased(idle.back().release(), {this});
    idle.pop_back();
    return leased;
  }

private:
  std::mutex mutex;
  std::vector<std::unique_ptr<T>> idle;
  size_t made = 0;
};

} // namespace fusejit
