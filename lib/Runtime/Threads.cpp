#include "fusejit/Runtime/Threads.h"

#include "fusejit/Support/Check.h"

#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

namespace fusejit {

struct Threads::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

Threads::Threads(int limit) : limit(tbb::info::default_concurrency()) {
  if (limit < 0)
    fail("the number of threads must not be negative, but it is {}", limit);
  // Asked for more, oneTBB would print a warning.
  if (limit > 0)
    this->limit = std::min(limit, this->limit);
  arena = std::make_unique<Arena>(this->limit);
}

Threads::~Threads() = default;

void Threads::runShared(int tasks, const void *task, void (*call)(const void *, int)) {

  // The static partitioner gives each thread the same part of every kernel, and so its own data.
  // Isolation keeps a thread that waits here from starting a spawned task, which may need its
  // locks.
  arena->execute([&] {
    tbb::this_task_arena::isolate([&] {
      tbb::parallel_for(0, tasks, [&](int n) { call(task, n); }, tbb::static_partitioner());
    });
  });
}

void Threads::spawn(std::function<void()> task) { arena->enqueue(std::move(task)); }

} // namespace fusejit
