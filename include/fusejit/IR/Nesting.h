#pragma once

#include "fusejit/Support/Check.h"

namespace fusejit {

/// The deepest nesting of blocks, calls, types, expressions and data that a file may hold. Code
/// may recurse over nesting, but never over the length of a graph.
inline constexpr size_t maxNesting = 200;

/// Counts levels of nesting in `depth` while it lives. Passing maxNesting is an Error.
class NestingGuard {
public:
  explicit NestingGuard(size_t &depth) : depth(depth), outerDepth(depth) { deepen(); }
  ~NestingGuard() { depth = outerDepth; }
  NestingGuard(const NestingGuard &) = delete;
  NestingGuard &operator=(const NestingGuard &) = delete;

  /// Adds a level, for a loop that wraps its result, as in `a[i][j]`.
  void deepen() {
    if (depth == maxNesting)
      fail("nesting is deeper than the limit of {} levels", maxNesting);
    ++depth;
  }

private:
  size_t &depth;
  size_t outerDepth;
};

} // namespace fusejit
