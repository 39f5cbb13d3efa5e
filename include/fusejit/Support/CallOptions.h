#pragma once

#include "fusejit/Support/Error.h"

#include <chrono>
#include <functional>
#include <optional>

namespace fusejit {

/// Ways to stop a call early. They are checked at each turn of a loop, while waiting for a fork,
/// and before each kernel that takes more than a few microseconds.
struct CallOptions {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  /// Stops the call by returning true. Any of the call's threads may ask, and often.
  std::function<bool()> cancelled;

  void check() const {
    if (deadline && std::chrono::steady_clock::now() >= *deadline)
      throw Cancelled("the call passed its deadline");
    if (cancelled && cancelled())
      throw Cancelled("the call was cancelled");
  }
};

} // namespace fusejit
