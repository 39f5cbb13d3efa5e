#include "fusejit/Runtime/Threads.h"

#include "fusejit/Runtime/CpuQuota.h"
#include "fusejit/Runtime/FloatMode.h"
#include "fusejit/Support/Check.h"

#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <mutex>

namespace fusejit {
namespace {

/// oneTBB knows the affinity mask, but not the quota.
int poolSize() {
  static const int size = [] {
    int cores = tbb::info::default_concurrency();
    return std::min(cores, cpuQuota().value_or(cores));
  }();
  return size;
}

/// A claim on the pool's workers. All callers together stay within its size, which oneTBB alone
/// would let them exceed up to the number of cores.
class Workers {
public:
  explicit Workers(int wanted) : count(wanted) {
    int excess = std::clamp(
        busy.fetch_add(wanted, std::memory_order_relaxed) + wanted - (poolSize() - 1), 0, wanted);
    if (excess > 0)
      busy.fetch_sub(excess, std::memory_order_relaxed);
    count -= excess;
  }
  Workers(const Workers &) = delete;
  ~Workers() { busy.fetch_sub(count, std::memory_order_relaxed); }

  int count;

private:
  static inline std::atomic<int> busy = 0;
};

/// Keeps exceptions out of the host's code.
void runOnHost(const Executor &executor, int tasks, const std::function<void(int)> &task) {
  struct {
    std::mutex mutex;
    std::exception_ptr first;
  } failure;
  executor.run(tasks, [&failure, &task](int n) {
    try {
      DefaultFloatMode mode;
      task(n);
    } catch (...) {
      std::scoped_lock lock(failure.mutex);
      failure.first = failure.first ? failure.first : std::current_exception();
    }
  });
  if (failure.first)
    std::rethrow_exception(failure.first);
}

} // namespace

struct Threads::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

Threads::Threads(int limit, std::shared_ptr<const Executor> executor) {
  if (limit < 0)
    fail("the number of threads must not be negative, but it is {}", limit);
  if (executor && (executor->concurrency < 1 || !executor->run))
    fail("an executor needs a function, and a concurrency of at least 1");
  // Asked for more than it has, oneTBB would print a warning.
  int available = executor ? executor->concurrency : limit == 1 ? 1 : poolSize();
  this->limit = limit > 0 ? std::min(limit, available) : available;
  if (!executor && this->limit > 1)
    arena = std::make_unique<Arena>(this->limit);
  this->executor = std::move(executor);
}

Threads::~Threads() = default;

void Threads::runShared(int tasks, const void *task, void (*call)(const void *, int)) {
  if (executor)
    return runOnHost(*executor, tasks, [task, call](int n) { call(task, n); });
  Workers workers(std::min(tasks, limit) - 1);
  int shares = workers.count + 1;
  auto runShare = [&](int share) {
    DefaultFloatMode mode;
    for (int n = tasks * share / shares; n < tasks * (share + 1) / shares; ++n)
      call(task, n);
  };
  if (shares == 1)
    return runShare(0);
  // The static partitioner gives each thread the same part of every kernel, and so its own data.
  // Isolation keeps a thread that waits here from starting a spawned task, which may need its
  // locks.
  arena->execute([&] {
    tbb::this_task_arena::isolate(
        [&] { tbb::parallel_for(0, shares, runShare, tbb::static_partitioner()); });
  });
}

void Threads::spawn(std::function<void()> task) {
  if (arena)
    arena->enqueue(std::move(task));
}

} // namespace fusejit
