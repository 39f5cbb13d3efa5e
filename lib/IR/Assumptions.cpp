#include "fusejit/IR/Assumptions.h"

#include <algorithm>

namespace fusejit {

bool Guard::holds(std::span<const int64_t> symbols) const {
  int64_t a = lhs.evaluate(symbols);
  int64_t b = rhs.evaluate(symbols);
  return kind == Kind::LessEqual ? a <= b : (a == b) == (kind == Kind::Equal);
}

std::string Guard::str() const {
  const char *relation = kind == Kind::Equal ? " == " : kind == Kind::NotEqual ? " != " : " <= ";
  return lhs.str() + relation + rhs.str();
}

bool Assumptions::equal(const Index &a, const Index &b) {
  if (a == b || (a.isConstant() && b.isConstant()))
    return a == b;
  if (provablyNonNegative(a - b - 1) || provablyNonNegative(b - a - 1))
    return false;
  bool same = hint(a) == hint(b);
  record({same ? Guard::Kind::Equal : Guard::Kind::NotEqual, a, b});
  return same;
}

bool Assumptions::lessEqual(const Index &a, const Index &b) {
  bool holds = hint(a) <= hint(b);
  if (a.isConstant() && b.isConstant())
    return holds;
  Guard guard{Guard::Kind::LessEqual, holds ? a : b + 1, holds ? b : a};
  if (!provablyNonNegative(guard.rhs - guard.lhs))
    record(guard);
  return holds;
}

int64_t Assumptions::pin(const Index &a) {
  if (a.isConstant())
    return a.constant();
  ++pins;
  record({Guard::Kind::Equal, a, hint(a)});
  return hint(a);
}

void Assumptions::record(const Guard &guard) {
  Guard mirrored{guard.kind, guard.rhs, guard.lhs};
  if (!std::ranges::contains(recorded, guard) &&
      (guard.kind == Guard::Kind::LessEqual || !std::ranges::contains(recorded, mirrored)))
    recorded.push_back(guard);
}

} // namespace fusejit
