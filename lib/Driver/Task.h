#pragma once

#include "Workspace.h"

#include <atomic>

namespace fusejit {

class Routine;

/// What all the threads of one call share.
struct Call {
  Call(Engine &engine, Workspace &workspace, const CallOptions &given);

  /// Makes `error` the call's outcome unless it has one, and so stops its forks.
  void stop(std::exception_ptr error);
  /// Once all of its tasks have ended.
  void rethrowIfStopped() const;

  Engine &engine;
  Workspace &workspace;
  /// The caller's, except that `cancelled` never throws, and is also true once the call has
  /// stopped.
  CallOptions options;

private:
  std::atomic<bool> stopped = false;
  std::exception_ptr firstError;
};

class Fork;

/// One thread's way through a call: the call's own, or a fork's.
class Task {
public:
  Task(Call &call, Workbench &bench) : call(call), bench(bench) {}
  /// Waits for the forks that it started, whose own errors are then dropped.
  ~Task();

  /// Starts `body` on another thread if one is free. A `lazy` one runs only when waited for.
  Abstract start(const Routine &body, std::vector<Abstract> arguments, bool lazy);
  static Abstract finished(Abstract result);
  /// The result of start() or finished(), or its error.
  Abstract wait(const Abstract &future);

  Call &call;
  Workbench &bench;

private:
  std::vector<std::shared_ptr<Fork>> forks;
  /// How many of them, from the first, are known to be claimed.
  size_t claimedForks = 0;
};

} // namespace fusejit
