// Whoever first claims a fork runs it: a worker, or a task that waits for it. A waiting task runs
// only that fork and its own, never a stranger's, which might wait for something further down the
// same stack. So waits cannot deadlock, however forks nest and however few threads there are.

#include "Task.h"

#include "Routine.h"

#include "fusejit/IR/Nesting.h"

#include <condition_variable>
#include <thread>

namespace fusejit {

Call::Call(Engine &engine, Workspace &workspace, const CallOptions &given)
    : engine(engine), workspace(workspace),
      options{.deadline = given.deadline, .onStep = given.onStep} {
  options.cancelled = [this, &given] {
    try {
      return stopped || (given.cancelled && given.cancelled());
    } catch (...) {
      stop(std::current_exception());
      return true;
    }
  };
}

void Call::stop(std::exception_ptr error) {
  if (!stopped.exchange(true))
    firstError = std::move(error);
}

void Call::rethrowIfStopped() const {
  if (firstError)
    std::rethrow_exception(firstError);
}

class Fork : public Deferred {
public:
  explicit Fork(Abstract result) : claimed(true), done(true) { held = {std::move(result)}; }
  Fork(const Routine &body, std::vector<Abstract> arguments) : body(&body) {
    held = std::move(arguments);
  }

  /// `call` may be gone once someone else has claimed the fork, and is not touched then.
  void runUnlessClaimed(Call *call, const Task *runner = nullptr) {
    // In a long chain of forks that each wait for the last, the rest is left to their starter.
    thread_local size_t depth = 0;
    if ((depth > maxNesting && starter && starter != runner) || claimed.exchange(true))
      return;
    ++depth;
    try {
      if (depth > 2 * maxNesting)
        fail("forks and awaitables wait for one another deeper than the limit of {} levels",
             2 * maxNesting);
      Engine::Scope scope(call->engine);
      auto bench = call->workspace.forForks.lease(call->workspace.threads);
      Task task(*call, *bench);
      held = body->run(task, std::move(held));
    } catch (const Cancelled &) {
      // Even if nobody waits for it, since its writes are missing.
      error = std::current_exception();
      call->stop(error);
    } catch (...) {
      error = std::current_exception();
    }
    --depth;
    std::scoped_lock lock(mutex);
    done = true;
    changed.notify_all();
  }

  bool isDone() const { return done; }
  /// Spins first, since waking a thread takes longer than many forks have left to run.
  bool waitBriefly() {
    using namespace std::chrono_literals;
    for (auto end = std::chrono::steady_clock::now() + 50us;
         !done && std::chrono::steady_clock::now() < end;)
      std::this_thread::yield();
    std::unique_lock lock(mutex);
    return changed.wait_for(lock, 10ms, [&] { return isDone(); });
  }

  Abstract outcome() const {
    if (error)
      std::rethrow_exception(error);
    return held.at(0);
  }

  /// Set if a task has handed it to the workers.
  const Task *starter = nullptr;

private:
  const Routine *body = nullptr;
  std::atomic<bool> claimed = false;
  std::atomic<bool> done = false;
  std::mutex mutex;
  std::condition_variable changed;
  std::exception_ptr error;
};

Task::~Task() {
  for (const auto &fork : forks)
    fork->runUnlessClaimed(&call, this);
  for (const auto &fork : forks)
    // The fork acts on the answer, but only the calling thread may be able to notice a signal.
    while (!fork->waitBriefly())
      call.options.cancelled();
}

Abstract Task::start(const Routine &body, std::vector<Abstract> arguments, bool lazy) {
  auto fork = std::make_shared<Fork>(body, std::move(arguments));
  if (lazy)
    return fork;
  if (call.workspace.threads.count() == 1) {
    fork->runUnlessClaimed(&call);
    return fork;
  }
  if (forks.size() == forks.capacity()) {
    std::erase_if(forks, [](const auto &earlier) { return earlier->isDone(); });
    claimedForks = 0;
  }
  fork->starter = this;
  forks.push_back(fork);
  call.workspace.threads.spawn([weak = std::weak_ptr(fork), shared = &call] {
    if (auto alive = weak.lock())
      alive->runUnlessClaimed(shared);
  });
  return fork;
}

Abstract Task::finished(Abstract result) { return std::make_shared<Fork>(std::move(result)); }

Abstract Task::wait(const Abstract &future) {
  if (!future.is<std::shared_ptr<Deferred>>())
    fail("cannot wait for {}", future.describe());
  auto &awaited = static_cast<Fork &>(*future.get<std::shared_ptr<Deferred>>());
  // Oldest first, since a fork can wait only for earlier ones.
  if (awaited.starter != this)
    awaited.runUnlessClaimed(&call);
  for (; claimedForks < forks.size() && !awaited.isDone(); ++claimedForks)
    forks[claimedForks]->runUnlessClaimed(&call, this);
  while (!awaited.isDone() && !awaited.waitBriefly())
    call.options.check();
  return awaited.outcome();
}

} // namespace fusejit
