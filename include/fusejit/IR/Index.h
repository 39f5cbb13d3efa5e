#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fusejit {

struct IndexAtom;
struct IndexTerm;

/// Names a variable of an index expression. Its kind is the letter that it prints with.
struct Variable {
  enum class Kind : char {
    Unknown = '*',    ///< A size of which nothing is known.
    Coordinate = 'd', ///< A dimension of a primitive's result.
    Gathered = 'g',   ///< An index that is read from a tensor.
    Loop = 'i',       ///< A kernel's loop counter.
    Size = 's',       ///< A symbol that is zero or more.
    Signed = 't',     ///< A symbol of any sign: a stride or an int argument.
  };
  Kind kind;
  int id;

  /// Symbols are fixed for a whole run. Both kinds share one numbering.
  bool isSymbol() const { return kind == Kind::Size || kind == Kind::Signed; }
  auto operator<=>(const Variable &) const = default;
};

/// An immutable int64 expression for sizes and indices, always in a canonical form: a polynomial
/// over variables, floor divisions, remainders, minima and maxima. Overflow is an Error.
class Index {
public:
  Index(int64_t value = 0) : offset(value) {}
  explicit Index(Variable variable);
  /// A variable that lies in [0, extent). The range helps to simplify; it is no part of identity.
  Index(Variable variable, const Index &extent);

  bool isConstant() const { return !sum; }
  /// The constant term, which is the whole value if isConstant().
  int64_t constant() const { return offset; }
  std::span<const IndexTerm> terms() const;
  std::optional<Variable> asVariable() const;

  bool uses(Variable variable) const;
  /// Sorted and distinct.
  std::vector<Variable> variables() const;
  /// The step for each unit of `variable`, or nothing if this is not linear in it.
  std::optional<Index> coefficient(Variable variable) const;

  /// Replaces, all at once, each variable for which `replacement` gives a value.
  Index substitute(const std::function<std::optional<Index>(Variable)> &replacement) const;
  Index substitute(Variable variable, const Index &replacement) const;
  /// The value when symbol n is `symbols[n]`. Allocates nothing.
  int64_t evaluate(std::span<const int64_t> symbols) const {
    return sum ? evaluateTerms(symbols) : offset;
  }

  /// Such as "s0*384 + min(d1 // 2, 7) - d2 % 4", with Python's operators and precedence.
  std::string str() const;
  size_t hash() const;
  /// How many variables and operations it spells out, nested ones included.
  size_t complexity() const;

  friend Index operator+(const Index &a, const Index &b);
  friend Index operator*(const Index &a, const Index &b);
  friend bool operator==(const Index &a, const Index &b);
  /// An arbitrary but stable order, for sorting. It does not compare values.
  friend std::strong_ordering order(const Index &a, const Index &b);

  /// Normalises a sum of terms. Simplified atoms come from floorDiv, mod, min and max.
  static Index fromTerms(std::vector<IndexTerm> terms, int64_t constant = 0);

private:
  int64_t evaluateTerms(std::span<const int64_t> symbols) const;

  int64_t offset = 0;
  std::shared_ptr<const std::vector<IndexTerm>> sum;
};

using Indices = std::vector<Index>;

/// Substitution can double an expression at each step. Past this complexity, its value is better
/// computed and stored than substituted any further.
inline constexpr size_t mostComplexIndex = 32;

/// A factor that polynomial arithmetic cannot look into.
struct IndexAtom {
  enum class Kind : uint8_t { Variable, FloorDiv, Mod, Min, Max };
  Kind kind;
  Variable variable;
  /// For a variable, `rhs` is its extent if `bounded`.
  Index lhs, rhs;
  bool bounded = false;
};

struct IndexTerm {
  int64_t coefficient;
  std::vector<std::shared_ptr<const IndexAtom>> factors;
};

inline Index operator-(const Index &a) { return a * -1; }
inline Index operator-(const Index &a, const Index &b) { return a + -b; }

/// Divisors must be positive wherever the result matters. Dividing by zero gives zero.
Index floorDiv(const Index &a, const Index &divisor);
Index mod(const Index &a, const Index &divisor);
Index ceilDiv(const Index &a, const Index &divisor);
Index min(const Index &a, const Index &b);
Index max(const Index &a, const Index &b);
/// The quotient, if `divisor` divides `a` as a polynomial.
std::optional<Index> exactDiv(const Index &a, const Index &divisor);
/// Whether `a >= 0` follows from the ranges of its variables.
bool provablyNonNegative(const Index &a);
/// Bounds in terms of symbols alone.
std::optional<Index> lowerBound(const Index &a);
std::optional<Index> upperBound(const Index &a);

Index product(std::span<const Index> factors);
Indices contiguousStrides(const Indices &sizes);
/// Cancels the quotients and remainders of a reshape where it can, as in (a // 4)*4 + a % 4.
Index cancelDivisions(const Index &a);
/// The sum of coordinate times stride.
Index linearize(const Indices &coordinates, const Indices &strides);
/// The coordinates of a row-major position.
Indices delinearize(const Index &position, const Indices &sizes);

/// Such as "[s0, 384]".
std::string toString(const Indices &indices);

} // namespace fusejit
