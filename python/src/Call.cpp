#include "Call.h"

#include "Checked.h"
#include "Gil.h"
#include "NumPy.h"
#include "Results.h"
#include "Torch.h"
#include "fusejit/Support/Check.h"

#include <ctime>

namespace nb = nanobind;

namespace fusejit::python {
namespace {

/// The library asks whether to stop just before it runs a host op, on the same thread.
thread_local Call *lastAsked = nullptr;

/// Whether it is time to poll again. The first poll is one interval after the first question, so a
/// short call never takes the GIL.
bool isDue(std::atomic<int64_t> &next) {
  constexpr int64_t intervalMs = 50;
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  int64_t due = next.load(std::memory_order_relaxed);
  if (now < due)
    return false;
  next.store(now + intervalMs, std::memory_order_relaxed);
  return due != 0;
}

bool isSet(nb::handle event) {
  return static_cast<bool>(nb::bool_(
      checked(parkingAtExit([&] { return PyObject_CallMethod(event.ptr(), "is_set", nullptr); }))));
}

std::chrono::steady_clock::time_point deadlineAfter(double seconds) {
  if (!(seconds >= 0))
    fail("timeout must be None or at least 0, not {}", seconds);
  // Thirty years, which the clock can still count.
  std::chrono::duration<double> wait(std::min(seconds, 1e9));
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<std::chrono::steady_clock::duration>(wait);
}

} // namespace

nb::object Call::run(std::optional<double> timeout, nb::handle cancel) {
  CallOptions options{.cancelled = [this] { return shouldStop(); }};
  if (timeout)
    options.deadline = deadlineAfter(*timeout);
  event = cancel;
  if (event.is_valid())
    stopped = isSet(event);
  try {
    Datum result = withoutGil([&] {
      if (action != Action::Prepare)
        return module.call(arguments.values(), options);
      module.prepare(arguments.values(), options);
      return Datum();
    });
    if (action == Action::RunAndName) {
      Dict named;
      for (auto &[name, value] : module.nameOutputs(std::move(result))) {
        named.keys.emplace_back(std::move(name));
        named.values.push_back(std::move(value));
      }
      result = std::move(named);
    }
    if (!interruption)
      return toPython(std::move(result), arguments.hasTorchTensor() ? torch::wrap : numpy::wrap);
  } catch (const RaisedInPython &raised) {
    if (!interruption)
      throw std::move(*raised.error);
  } catch (const Error &) {
    if (!interruption)
      throw;
  }
  throw std::move(*interruption);
}

Call &Call::current() { return *lastAsked; }

void Call::raise(nb::python_error &&error) {
  throw RaisedInPython{&errors.emplace_back(std::move(error))};
}

bool Call::shouldStop() {
  if (!stopped &&
      ((event.is_valid() && isDue(nextEventPoll)) ||
       (pthread_equal(pthread_self(), caller) && isDue(nextSignalPoll) && gettid() == getpid())))
    withGil([this] { poll(); });
  // This comes last, since a signal's handler may call another module.
  lastAsked = this;
  return stopped;
}

void Call::poll() {
  try {
    if (PyErr_CheckSignals() < 0)
      throw nb::python_error();
    if (event.is_valid() && isSet(event))
      stopped = true;
  } catch (nb::python_error &error) {
    interruption = &errors.emplace_back(std::move(error));
    stopped = true;
  }
}

} // namespace fusejit::python
