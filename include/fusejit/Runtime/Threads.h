#pragma once

#include "fusejit/Support/Executor.h"

#include <functional>
#include <memory>

namespace fusejit {

/// One caller's share of the process's worker threads. Workers sleep when there is nothing to do.
class Threads {
public:
  /// At most `limit` threads, the caller included, and never more than the process's affinity mask
  /// and CPU quota allow, or else than the `executor` has. Zero means that many.
  explicit Threads(int limit, std::shared_ptr<const Executor> executor = nullptr);
  ~Threads();

  int count() const { return limit; }

  /// Calls `task(n)` once for each n below `tasks`, and returns when all are done. Once warmed up
  /// it allocates only from oneTBB's own pool. An exception from a task reaches the caller.
  template <typename Task>
  void run(int tasks, const Task &task) {
    if (limit > 1 && tasks > 1)
      return runShared(tasks, &task,
                       [](const void *erased, int n) { (*static_cast<const Task *>(erased))(n); });
    for (int n = 0; n < tasks; ++n)
      task(n);
  }

  /// Lets a worker run `task` when one is free, without waiting for it. It must not throw. With an
  /// executor, or with one thread, it never runs.
  void spawn(std::function<void()> task);

private:
  struct Arena;
  void runShared(int tasks, const void *task, void (*call)(const void *, int));

  int limit;
  std::unique_ptr<Arena> arena;
  std::shared_ptr<const Executor> executor;
};

} // namespace fusejit
