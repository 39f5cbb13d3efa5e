#pragma once

#include "fusejit/IR/Index.h"

namespace fusejit {

/// A condition on symbols under which a plan is valid.
struct Guard {
  enum class Kind : uint8_t { Equal, NotEqual, LessEqual };
  Kind kind;
  Index lhs, rhs;

  bool holds(std::span<const int64_t> symbols) const;
  /// Such as "s1 <= 512".
  std::string str() const;
  bool operator==(const Guard &) const = default;
};

/// Answers compile-time questions about symbols. An answer that cannot be proved is taken from
/// the call that is being compiled for, and recorded as a guard.
class Assumptions {
public:
  /// `hints[n]` is the value of symbol n in that call.
  explicit Assumptions(std::vector<int64_t> hints = {}) : hints(std::move(hints)) {}

  bool equal(const Index &a, const Index &b);
  bool lessEqual(const Index &a, const Index &b);
  bool less(const Index &a, const Index &b) { return !lessEqual(b, a); }
  /// The value of `a`, which from here on must not change.
  int64_t pin(const Index &a);
  /// How often pin() has been given anything but a constant.
  size_t pinCount() const { return pins; }

  /// A typical value, for messages and for choices that affect only speed. It records no guard.
  int64_t hint(const Index &a) const { return a.evaluate(hints); }
  std::span<const int64_t> symbolHints() const { return hints; }
  const std::vector<Guard> &guards() const { return recorded; }

private:
  void record(const Guard &guard);

  std::vector<int64_t> hints;
  std::vector<Guard> recorded;
  size_t pins = 0;
};

} // namespace fusejit
