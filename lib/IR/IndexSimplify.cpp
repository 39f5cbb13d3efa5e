// Range analysis of index expressions, and the simplification of divisions that rests on it.

#include "fusejit/IR/Index.h"

#include <algorithm>
#include <numeric>

namespace fusejit {
namespace {

using Atom = std::shared_ptr<const IndexAtom>;
using Kind = IndexAtom::Kind;

Index fromAtom(Atom atom) { return Index::fromTerms({{1, {std::move(atom)}}}); }

Index makeAtom(Kind kind, const Index &lhs, const Index &rhs) {
  return fromAtom(
      std::make_shared<IndexAtom>(IndexAtom{kind, {Variable::Kind::Unknown, 0}, lhs, rhs}));
}

/// The atom that `index` is, plus a constant, or null.
const IndexAtom *soleAtom(const Index &index) {
  auto terms = index.terms();
  bool sole = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return sole ? terms[0].factors[0].get() : nullptr;
}

bool isSymbolic(const Index &index);

bool isSymbolic(const IndexAtom &atom) {
  if (atom.kind == Kind::Variable)
    return atom.variable.isSymbol();
  return isSymbolic(atom.lhs) && isSymbolic(atom.rhs);
}

bool isSymbolic(const Index &index) {
  return std::ranges::all_of(index.terms(), [](const IndexTerm &term) {
    return std::ranges::all_of(term.factors, [](const Atom &atom) { return isSymbolic(*atom); });
  });
}

bool isNonNegative(const Atom &atom) {
  switch (atom->kind) {
  case Kind::Variable:
    return atom->variable.kind != Variable::Kind::Signed;
  case Kind::FloorDiv:
    return provablyNonNegative(atom->lhs);
  case Kind::Mod:
    return true;
  case Kind::Min:
    return provablyNonNegative(atom->lhs) && provablyNonNegative(atom->rhs);
  default:
    return provablyNonNegative(atom->lhs) || provablyNonNegative(atom->rhs);
  }
}

std::optional<Index> bound(const Index &index, bool upper);

std::optional<Index> boundAtom(const Atom &atom, bool upper) {
  if (isSymbolic(*atom))
    return fromAtom(atom);
  if (atom->kind == Kind::Variable) {
    if (!upper)
      return 0;
    return atom->bounded ? bound(atom->rhs - 1, true) : std::nullopt;
  }
  if (atom->kind == Kind::Mod)
    return upper ? bound(atom->rhs - 1, true) : 0;
  auto lhs = bound(atom->lhs, upper);
  if (atom->kind == Kind::FloorDiv) {
    if (!lhs || !isSymbolic(atom->rhs))
      return std::nullopt;
    return floorDiv(*lhs, atom->rhs);
  }
  auto rhs = bound(atom->rhs, upper);
  if (lhs && rhs)
    return atom->kind == Kind::Min ? min(*lhs, *rhs) : max(*lhs, *rhs);
  // Either operand bounds a minimum from above, and a maximum from below.
  if (upper != (atom->kind == Kind::Min))
    return std::nullopt;
  return lhs ? lhs : rhs;
}

std::optional<Index> bound(const Index &index, bool upper) {
  if (isSymbolic(index))
    return index;
  Index total = index.constant();
  for (const IndexTerm &term : index.terms()) {
    if (term.factors.size() > 1 && !std::ranges::all_of(term.factors, isNonNegative))
      return std::nullopt;
    Index value = term.coefficient;
    for (const Atom &atom : term.factors) {
      auto factor = boundAtom(atom, upper == (term.coefficient > 0));
      if (!factor)
        return std::nullopt;
      value = value * *factor;
    }
    total = total + value;
  }
  return total;
}

bool hasOnlyNonNegativeTerms(const Index &index) {
  return index.constant() >= 0 && std::ranges::all_of(index.terms(), [](const IndexTerm &term) {
           return term.coefficient > 0 && std::ranges::all_of(term.factors, isNonNegative);
         });
}

bool provablyWithin(const Index &index, const Index &extent) {
  return provablyNonNegative(index) && provablyNonNegative(extent - 1 - index);
}

bool sameAtom(const Atom &a, const Atom &b) {
  if (a->kind != b->kind)
    return false;
  return a->kind == Kind::Variable ? a->variable == b->variable
                                   : a->lhs == b->lhs && a->rhs == b->rhs;
}

std::optional<IndexTerm> divideTerm(IndexTerm term, const IndexTerm &divisor) {
  // The processor traps on dividing the lowest int64 by -1.
  if ((term.coefficient == INT64_MIN && divisor.coefficient == -1) ||
      term.coefficient % divisor.coefficient != 0)
    return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const Atom &atom : divisor.factors) {
    auto found =
        std::ranges::find_if(term.factors, [&](const Atom &a) { return sameAtom(a, atom); });
    if (found == term.factors.end())
      return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

int64_t floorDivide(int64_t a, int64_t b) {
  if (b == 0 || b == -1)
    return (Index(a) * b).constant();
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/// a == quotient * divisor + rest, with as much as possible in the quotient.
struct Division {
  Index quotient, rest;
};

Division divide(const Index &a, const Index &divisor) {
  Division result{0, a};
  if (divisor == 0)
    return result;
  IndexTerm lead = divisor.isConstant() ? IndexTerm{divisor.constant(), {}} : divisor.terms()[0];
  for (;;) {
    std::vector<IndexTerm> parts;
    for (const IndexTerm &term : result.rest.terms())
      if (auto part = divideTerm(term, lead))
        parts.push_back(std::move(*part));
    int64_t whole =
        divisor.isConstant() ? floorDivide(result.rest.constant(), lead.coefficient) : 0;
    Index step = Index::fromTerms(std::move(parts), whole);
    if (step == 0)
      return result;
    // Dividing a power by a long sum would go through every product of the sum's terms.
    constexpr size_t mostTerms = 4096;
    if (result.quotient.terms().size() + (step.terms().size() * divisor.terms().size()) > mostTerms)
      return {0, a};
    result = {result.quotient + step, result.rest - step * divisor};
  }
}

/// a == high * factor + low, where low is in [0, factor) and factor * cofactor is the divisor.
struct CommonFactor {
  Index factor, cofactor, high, low;
};

std::optional<CommonFactor> findCommonFactor(const Index &a, const Index &divisor) {
  if (!divisor.isConstant() && (divisor.terms().size() > 1 || divisor.constant() != 0))
    return std::nullopt;
  IndexTerm whole = divisor.isConstant() ? IndexTerm{divisor.constant(), {}} : divisor.terms()[0];
  for (const IndexTerm &term : a.terms()) {
    if (term.coefficient == INT64_MIN || whole.coefficient == INT64_MIN) // std::gcd negates them.
      continue;
    IndexTerm shared{std::gcd(term.coefficient, whole.coefficient), {}};
    for (const Atom &atom : whole.factors) {
      shared.factors.push_back(atom);
      if (!divideTerm(term, shared))
        shared.factors.pop_back();
    }
    Index factor = Index::fromTerms({shared});
    if (factor == 1)
      continue;
    auto [high, low] = divide(a, factor);
    if (provablyWithin(low, factor))
      return CommonFactor{factor, divide(divisor, factor).quotient, high, low};
  }
  return std::nullopt;
}

/// Whether `rest` is in [-divisor, 0). A divisor is at least one.
bool provablyJustBelowZero(const Index &rest, const Index &divisor) {
  return rest == -1 || provablyWithin(rest + divisor, divisor);
}

int countDivisions(const Index &index) {
  int count = 0;
  for (const IndexTerm &term : index.terms())
    for (const Atom &atom : term.factors)
      if (atom->kind != Kind::Variable && !isSymbolic(*atom))
        count += 1 + countDivisions(atom->lhs) + countDivisions(atom->rhs);
  return count;
}

/// Writes each a % b as a - (a // b)*b, which cancels against the quotients of the same reshape.
Index expandRemainders(const Index &index) {
  Index total = index.constant();
  for (const IndexTerm &term : index.terms()) {
    Index value = term.coefficient;
    for (const Atom &atom : term.factors) {
      if (atom->kind != Kind::Mod || isSymbolic(*atom))
        value = value * fromAtom(atom);
      else
        value = value * (expandRemainders(atom->lhs) - floorDiv(atom->lhs, atom->rhs) * atom->rhs);
    }
    total = total + value;
  }
  return total;
}

Index extremum(Kind kind, const Index &a, const Index &b) {
  bool wantLarger = kind == Kind::Max;
  if (a.isConstant() && b.isConstant())
    return (a.constant() > b.constant()) == wantLarger ? a : b;
  if (provablyNonNegative(a - b))
    return wantLarger ? a : b;
  if (provablyNonNegative(b - a))
    return wantLarger ? b : a;
  return order(a, b) < 0 ? makeAtom(kind, a, b) : makeAtom(kind, b, a);
}

} // namespace

std::optional<Index> lowerBound(const Index &a) { return bound(a, false); }
std::optional<Index> upperBound(const Index &a) { return bound(a, true); }

bool provablyNonNegative(const Index &a) {
  if (hasOnlyNonNegativeTerms(a))
    return true;
  // Such a bound is `a` itself, and asking again would double the work at each level of nesting.
  if (isSymbolic(a))
    return false;
  auto lowest = lowerBound(a);
  return lowest && hasOnlyNonNegativeTerms(*lowest);
}

std::optional<Index> exactDiv(const Index &a, const Index &divisor) {
  auto [quotient, rest] = divide(a, divisor);
  return rest == 0 && divisor != 0 ? std::optional(quotient) : std::nullopt;
}

Index floorDiv(const Index &a, const Index &divisor) {
  if (a.isConstant() && divisor.isConstant())
    return floorDivide(a.constant(), divisor.constant());
  if (divisor == 0 || a == 0 || provablyWithin(a, divisor))
    return 0;
  auto [quotient, rest] = divide(a, divisor);
  if (rest == 0 || provablyWithin(rest, divisor))
    return quotient;
  if (provablyJustBelowZero(rest, divisor))
    return quotient - 1;
  if (auto common = findCommonFactor(rest, divisor))
    return quotient + floorDiv(common->high, common->cofactor);
  const IndexAtom *inner = soleAtom(rest);
  if (inner && inner->kind == Kind::FloorDiv)
    return quotient + floorDiv(inner->lhs + inner->rhs * rest.constant(), inner->rhs * divisor);
  return quotient + makeAtom(Kind::FloorDiv, rest, divisor);
}

Index mod(const Index &a, const Index &divisor) {
  if (divisor == 0)
    return 0;
  if (a.isConstant() && divisor.isConstant())
    return a - floorDiv(a, divisor) * divisor;
  if (provablyWithin(a, divisor))
    return a;
  Index rest = divide(a, divisor).rest;
  if (rest == 0 || provablyWithin(rest, divisor))
    return rest;
  if (provablyJustBelowZero(rest, divisor))
    return rest + divisor;
  if (auto common = findCommonFactor(rest, divisor))
    return mod(common->high, common->cofactor) * common->factor + common->low;
  const IndexAtom *inner = soleAtom(rest);
  if (inner && inner->kind == Kind::Mod && exactDiv(inner->rhs, divisor))
    return mod(inner->lhs + rest.constant(), divisor);
  return makeAtom(Kind::Mod, rest, divisor);
}

Index ceilDiv(const Index &a, const Index &divisor) { return floorDiv(a + divisor - 1, divisor); }
Index min(const Index &a, const Index &b) { return extremum(Kind::Min, a, b); }
Index max(const Index &a, const Index &b) { return extremum(Kind::Max, a, b); }

Index cancelDivisions(const Index &a) {
  int divisions = countDivisions(a);
  if (divisions < 2)
    return a;
  Index expanded = expandRemainders(a);
  return countDivisions(expanded) < divisions ? expanded : a;
}

Index linearize(const Indices &coordinates, const Indices &strides) {
  Index position = 0;
  for (size_t dim = 0; dim < coordinates.size(); ++dim)
    position = position + coordinates[dim] * strides[dim];
  return cancelDivisions(position);
}

Indices delinearize(const Index &position, const Indices &sizes) {
  Indices strides = contiguousStrides(sizes);
  Indices coordinates;
  bool outermost = true;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] == 1) {
      coordinates.emplace_back(0);
      continue;
    }
    Index above = floorDiv(position, strides[dim]);
    coordinates.push_back(outermost ? above : mod(above, sizes[dim]));
    outermost = false;
  }
  return coordinates;
}

} // namespace fusejit
