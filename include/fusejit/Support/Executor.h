#pragma once

#include <functional>

namespace fusejit {

/// The host's threads, in place of fusejit's pool.
struct Executor {
  /// How many tasks it can run at once, the caller's own included.
  int concurrency = 1;
  /// Calls `task(n)` once for each n below `tasks`, on any threads and in any order, and returns
  /// when all are done. Tasks neither throw nor wait for one another. Several calls may come at
  /// once.
  std::function<void(int tasks, const std::function<void(int)> &task)> run;
};

} // namespace fusejit
