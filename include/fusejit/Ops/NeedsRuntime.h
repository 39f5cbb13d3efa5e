#pragma once

#include "fusejit/IR/Graph.h"

namespace fusejit {

/// Thrown by a node that cannot become part of a plan. It is no error: the nodes around it are
/// planned apart, and it runs between them.
struct NeedsRuntime {
  enum class Reason : uint8_t {
    /// It works on numbers, containers or control flow that only the running program knows.
    Unknown,
    ReadsElements,
    WritesElements,
    /// It changes a tensor's sizes or strides in place.
    WritesLayout,
  };
  Reason reason = Reason::Unknown;
  /// The region's own node that is or holds the one that threw.
  const Node *node = nullptr;
  /// For ReadsElements: which of the region's tensor arguments it asked to see, if that is known.
  std::optional<size_t> tensor;
};

} // namespace fusejit
