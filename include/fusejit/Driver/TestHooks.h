#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace fusejit {

/// Lets a test run one model in independent ways, and see what it exercises.
struct TestHooks {
  enum class Mode : uint8_t {
    Fused,
    /// Each primitive is a kernel of its own.
    Unfused,
    /// The evaluator runs each primitive. There are no symbols, and no pass that only saves time.
    Evaluated,
  };
  Mode mode = Mode::Fused;
  /// Intermediates are allocated one by one, and not in an arena.
  bool isolatesTensors = false;
  /// Told, on any thread, of each op that is applied and each pass that changes a graph.
  std::function<void(std::string_view name)> onReach;
};

} // namespace fusejit
