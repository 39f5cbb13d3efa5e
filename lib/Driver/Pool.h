#pragma once

#include <functional>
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
      std::unique_ptr<T> owned(used);
      std::scoped_lock lock(pool->mutex);
      if (pool->isWasteful && pool->isWasteful())
        --pool->made;
      else
        pool->idle.push_back(std::move(owned));
    }
  };

public:
  /// While it says so, an object is freed when its lease ends.
  std::function<bool()> isWasteful;

  /// An idle object, or else a new one made from `arguments`. It returns when the lease ends.
  template <typename... Arguments>
  std::unique_ptr<T, GiveBack> lease(Arguments &...arguments) {
    std::scoped_lock lock(mutex);
    if (idle.empty()) {
      // Giving it back then cannot fail.
      idle.reserve(made + 1);
      idle.push_back(std::make_unique<T>(arguments...));
      ++made;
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
