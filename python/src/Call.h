#pragma once

#include "Arguments.h"

#include <atomic>
#include <list>

namespace fusejit::python {

/// Carries a Python exception through the library, which would reword any std::exception.
struct RaisedInPython {
  nanobind::python_error *error;
};

/// One call of a module from Python.
class Call {
public:
  Call(const Module &module, nanobind::handle inputs, nanobind::handle keywords)
      : arguments(module, inputs, keywords), module(module) {}

  /// `cancel` is null, or has is_set() as a threading.Event does.
  nanobind::object run(std::optional<double> timeout = {}, nanobind::handle cancel = {});
  /// What run() does. RunAndName gives a dict of the outputs, and Prepare gives None.
  enum class Action : uint8_t { Run, RunAndName, Prepare };
  Action action = Action::Run;

  /// For a host op's callback: the call that it serves, on whichever thread.
  static Call &current();
  /// Ends the running host op with a Python exception. It needs the GIL.
  [[noreturn]] void raise(nanobind::python_error &&error);

  const Arguments arguments;

private:
  bool shouldStop();
  void poll();

  const Module &module;
  nanobind::handle event;
  std::atomic<bool> stopped = false;
  /// In milliseconds, or zero until first asked. Only the main thread can handle signals.
  std::atomic<int64_t> nextEventPoll = 0, nextSignalPoll = 0;
  pthread_t caller = pthread_self();
  /// They live here so that no worker has to take the GIL once the call is over.
  std::list<nanobind::python_error> errors;
  nanobind::python_error *interruption = nullptr;
};

} // namespace fusejit::python
