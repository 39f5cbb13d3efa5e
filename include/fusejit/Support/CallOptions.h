#pragma once

#include "fusejit/Support/Error.h"

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace fusejit {

/// One run of a kernel or of a native step.
struct StepRecord {
  /// Equal for runs of one step of one plan.
  const void *identity;
  /// Such as "matmul add erf", and its first output, such as "float32[128, 384]".
  std::string name, output;
  /// The places in the model that it came from.
  std::vector<std::string> places;
  int64_t flops, bytes;
  std::chrono::steady_clock::time_point begin, end;
};

/// The deadline and `cancelled` stop a call early. They are checked at each turn of a loop, while
/// waiting for a fork, and before each kernel that takes more than a few microseconds.
struct CallOptions {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  /// Stops the call by returning true. Any of the call's threads may ask, and often.
  std::function<bool()> cancelled;
  /// Profiles the call. Any of its threads may call this, and small kernels that would have run
  /// side by side take turns.
  std::function<void(StepRecord)> onStep;

  void check() const {
    if (deadline && std::chrono::steady_clock::now() >= *deadline)
      throw Cancelled("the call passed its deadline");
    if (cancelled && cancelled())
      throw Cancelled("the call was cancelled");
  }
};

} // namespace fusejit
