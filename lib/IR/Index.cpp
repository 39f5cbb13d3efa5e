// The polynomial form of index expressions: arithmetic, substitution, evaluation and printing.

#include "fusejit/IR/Index.h"

#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

using Atom = std::shared_ptr<const IndexAtom>;
using Kind = IndexAtom::Kind;

int64_t checkedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum))
    fail("a size or an index overflows 64 bits");
  return sum;
}

int64_t checkedMultiply(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result))
    fail("a size or an index overflows 64 bits");
  return result;
}

std::strong_ordering orderAtoms(const Atom &a, const Atom &b) {
  if (a == b)
    return std::strong_ordering::equal;
  if (a->kind != b->kind)
    return a->kind <=> b->kind;
  if (a->kind == Kind::Variable)
    return a->variable <=> b->variable;
  auto left = order(a->lhs, b->lhs);
  return left != 0 ? left : order(a->rhs, b->rhs);
}

/// Higher degrees come first. Multiplication keeps this order, so polynomial division ends.
std::strong_ordering orderFactors(const IndexTerm &a, const IndexTerm &b) {
  if (a.factors.size() != b.factors.size())
    return b.factors.size() <=> a.factors.size();
  return std::lexicographical_compare_three_way(a.factors.begin(), a.factors.end(),
                                                b.factors.begin(), b.factors.end(), orderAtoms);
}

bool atomUses(const IndexAtom &atom, Variable variable) {
  if (atom.kind == Kind::Variable)
    return atom.variable == variable;
  return atom.lhs.uses(variable) || atom.rhs.uses(variable);
}

void collectVariables(const Index &index, std::vector<Variable> &found) {
  for (const IndexTerm &term : index.terms())
    for (const Atom &atom : term.factors) {
      if (atom->kind == Kind::Variable) {
        found.push_back(atom->variable);
      } else {
        collectVariables(atom->lhs, found);
        collectVariables(atom->rhs, found);
      }
    }
}

Index applyAtom(Kind kind, const Index &lhs, const Index &rhs) {
  switch (kind) {
  case Kind::FloorDiv:
    return floorDiv(lhs, rhs);
  case Kind::Mod:
    return mod(lhs, rhs);
  case Kind::Min:
    return min(lhs, rhs);
  default:
    return max(lhs, rhs);
  }
}

using Replacement = std::function<std::optional<Index>(Variable)>;

std::optional<Index> substituteIfUsed(const Index &index, const Replacement &replacement);

std::optional<Index> substituteAtom(const IndexAtom &atom, const Replacement &replacement) {
  if (atom.kind == Kind::Variable)
    return replacement(atom.variable);
  auto lhs = substituteIfUsed(atom.lhs, replacement);
  auto rhs = substituteIfUsed(atom.rhs, replacement);
  if (!lhs && !rhs)
    return std::nullopt;
  return applyAtom(atom.kind, lhs.value_or(atom.lhs), rhs.value_or(atom.rhs));
}

std::optional<Index> substituteIfUsed(const Index &index, const Replacement &replacement) {
  std::vector<IndexTerm> terms;
  int64_t constant = index.constant();
  bool changed = false;
  for (const IndexTerm &term : index.terms()) {
    IndexTerm kept{term.coefficient, {}};
    std::optional<Index> replaced;
    for (const Atom &atom : term.factors) {
      if (auto value = substituteAtom(*atom, replacement))
        replaced = replaced ? *replaced * *value : *value;
      else
        kept.factors.push_back(atom);
    }
    if (!replaced) {
      terms.push_back(std::move(kept));
      continue;
    }
    changed = true;
    Index whole = *replaced * Index::fromTerms({std::move(kept)});
    terms.append_range(whole.terms());
    constant = checkedAdd(constant, whole.constant());
  }
  if (!changed)
    return std::nullopt;
  return Index::fromTerms(std::move(terms), constant);
}

/// An operand of // or %, in parentheses unless it is a single token.
std::string operandText(const Index &index) {
  bool bare = index.asVariable() || (index.isConstant() && index.constant() >= 0);
  return bare ? index.str() : "(" + index.str() + ")";
}

std::string atomText(const IndexAtom &atom, bool alone) {
  switch (atom.kind) {
  case Kind::Variable:
    if (atom.variable.kind == Variable::Kind::Unknown)
      return "*";
    return fmt::format("{}{}", static_cast<char>(atom.variable.kind), atom.variable.id);
  case Kind::Min:
  case Kind::Max:
    return fmt::format("{}({}, {})", atom.kind == Kind::Min ? "min" : "max", atom.lhs.str(),
                       atom.rhs.str());
  default:
    std::string text = fmt::format("{} {} {}", operandText(atom.lhs),
                                   atom.kind == Kind::Mod ? "%" : "//", operandText(atom.rhs));
    return alone ? text : "(" + text + ")";
  }
}

void appendSign(std::string &text, int64_t value) {
  if (!text.empty())
    text += value < 0 ? " - " : " + ";
  else if (value < 0)
    text += '-';
}

uint64_t magnitude(int64_t value) {
  return value < 0 ? 0 - static_cast<uint64_t>(value) : static_cast<uint64_t>(value);
}

} // namespace

Index::Index(Variable variable)
    : Index(fromTerms({{1, {std::make_shared<IndexAtom>(IndexAtom{Kind::Variable, variable})}}})) {}

Index::Index(Variable variable, const Index &extent)
    : Index(fromTerms({{1,
                        {std::make_shared<IndexAtom>(
                            IndexAtom{Kind::Variable, variable, 0, extent, true})}}})) {}

Index Index::fromTerms(std::vector<IndexTerm> terms, int64_t constant) {
  if (terms.size() > 1)
    std::ranges::sort(terms, [](const auto &a, const auto &b) { return orderFactors(a, b) < 0; });
  std::vector<IndexTerm> merged;
  merged.reserve(terms.size());
  for (IndexTerm &term : terms) {
    if (term.factors.empty())
      constant = checkedAdd(constant, term.coefficient);
    else if (!merged.empty() && orderFactors(merged.back(), term) == 0)
      merged.back().coefficient = checkedAdd(merged.back().coefficient, term.coefficient);
    else
      merged.push_back(std::move(term));
  }
  std::erase_if(merged, [](const IndexTerm &term) { return term.coefficient == 0; });
  Index result(constant);
  if (!merged.empty())
    result.sum = std::make_shared<const std::vector<IndexTerm>>(std::move(merged));
  return result;
}

std::span<const IndexTerm> Index::terms() const {
  return sum ? std::span<const IndexTerm>(*sum) : std::span<const IndexTerm>();
}

std::optional<Variable> Index::asVariable() const {
  if (offset != 0 || terms().size() != 1)
    return std::nullopt;
  const IndexTerm &term = terms()[0];
  if (term.coefficient != 1 || term.factors.size() != 1 || term.factors[0]->kind != Kind::Variable)
    return std::nullopt;
  return term.factors[0]->variable;
}

bool Index::uses(Variable variable) const {
  for (const IndexTerm &term : terms())
    for (const Atom &atom : term.factors)
      if (atomUses(*atom, variable))
        return true;
  return false;
}

std::vector<Variable> Index::variables() const {
  std::vector<Variable> found;
  collectVariables(*this, found);
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

std::optional<Index> Index::coefficient(Variable variable) const {
  std::vector<IndexTerm> steps;
  for (const IndexTerm &term : terms()) {
    auto usesIt = [&](const Atom &atom) { return atomUses(*atom, variable); };
    auto found = std::ranges::find_if(term.factors, usesIt);
    if (found == term.factors.end())
      continue;
    if ((*found)->kind != Kind::Variable || std::ranges::count_if(term.factors, usesIt) > 1)
      return std::nullopt;
    steps.push_back(term);
    std::erase_if(steps.back().factors, usesIt);
  }
  return fromTerms(std::move(steps));
}

Index Index::substitute(const Replacement &replacement) const {
  return substituteIfUsed(*this, replacement).value_or(*this);
}

Index Index::substitute(Variable variable, const Index &replacement) const {
  if (!uses(variable))
    return *this;
  return substitute([&](Variable found) {
    return found == variable ? std::optional(replacement) : std::nullopt;
  });
}

int64_t Index::evaluateTerms(std::span<const int64_t> symbols) const {
  int64_t total = offset;
  for (const IndexTerm &term : terms()) {
    int64_t value = term.coefficient;
    for (const Atom &atom : term.factors) {
      if (atom->kind != Kind::Variable) {
        Index result =
            applyAtom(atom->kind, atom->lhs.evaluate(symbols), atom->rhs.evaluate(symbols));
        value = checkedMultiply(value, result.constant());
        continue;
      }
      auto id = static_cast<size_t>(atom->variable.id);
      require(id < symbols.size(), "an index uses a variable that has no value");
      value = checkedMultiply(value, symbols[id]);
    }
    total = checkedAdd(total, value);
  }
  return total;
}

std::string Index::str() const {
  std::string text;
  for (const IndexTerm &term : terms()) {
    // A leading minus would bind tighter than // and %.
    bool alone = term.factors.size() == 1 &&
                 (term.coefficient == 1 || (term.coefficient == -1 && !text.empty()));
    appendSign(text, term.coefficient);
    for (const Atom &atom : term.factors)
      text += (&atom == term.factors.data() ? "" : "*") + atomText(*atom, alone);
    if (magnitude(term.coefficient) != 1)
      text += fmt::format("*{}", magnitude(term.coefficient));
  }
  if (offset != 0 || text.empty()) {
    appendSign(text, offset);
    text += std::to_string(magnitude(offset));
  }
  return text;
}

size_t Index::complexity() const {
  size_t count = 0;
  for (const IndexTerm &term : terms())
    for (const Atom &atom : term.factors)
      count +=
          1 + (atom->kind == Kind::Variable ? 0 : atom->lhs.complexity() + atom->rhs.complexity());
  return count;
}

size_t Index::hash() const {
  size_t seed = offset;
  auto mix = [&](size_t value) { seed = (seed ^ value) * 0x9E3779B97F4A7C15 + (seed >> 29); };
  for (const IndexTerm &term : terms()) {
    mix(term.coefficient);
    for (const Atom &atom : term.factors) {
      mix(static_cast<size_t>(atom->kind));
      mix(atom->kind == Kind::Variable ? atom->variable.id
                                       : atom->lhs.hash() * 3 + atom->rhs.hash());
    }
  }
  return seed;
}

Index operator+(const Index &a, const Index &b) {
  int64_t constant = checkedAdd(a.offset, b.offset);
  if (!a.sum || !b.sum) {
    Index result = a.sum ? a : b;
    result.offset = constant;
    return result;
  }
  std::vector<IndexTerm> terms = *a.sum;
  terms.append_range(*b.sum);
  return Index::fromTerms(std::move(terms), constant);
}

Index operator*(const Index &a, const Index &b) {
  int64_t constant = checkedMultiply(a.offset, b.offset);
  if (!a.sum && !b.sum)
    return constant;
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  // A product of sums grows exponentially with their number.
  constexpr size_t mostTerms = 1 << 14;
  if (a.terms().size() * b.terms().size() > mostTerms)
    fail("a size or an index has more than {} terms", mostTerms);
  std::vector<IndexTerm> terms;
  auto addScaled = [&](const Index &index, int64_t scale) {
    if (scale != 0)
      for (const IndexTerm &term : index.terms())
        terms.push_back({checkedMultiply(term.coefficient, scale), term.factors});
  };
  addScaled(a, b.offset);
  addScaled(b, a.offset);
  for (const IndexTerm &left : a.terms())
    for (const IndexTerm &right : b.terms()) {
      IndexTerm term{checkedMultiply(left.coefficient, right.coefficient), {}};
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors),
                         [](const Atom &x, const Atom &y) { return orderAtoms(x, y) < 0; });
      terms.push_back(std::move(term));
    }
  return Index::fromTerms(std::move(terms), constant);
}

bool operator==(const Index &a, const Index &b) { return a.offset == b.offset && order(a, b) == 0; }

std::strong_ordering order(const Index &a, const Index &b) {
  if (a.sum == b.sum)
    return a.offset <=> b.offset;
  if (a.terms().size() != b.terms().size())
    return b.terms().size() <=> a.terms().size();
  for (size_t i = 0; i < a.terms().size(); ++i) {
    const IndexTerm &left = a.terms()[i];
    const IndexTerm &right = b.terms()[i];
    if (auto factors = orderFactors(left, right); factors != 0)
      return factors;
    if (left.coefficient != right.coefficient)
      return left.coefficient <=> right.coefficient;
  }
  return a.offset <=> b.offset;
}

Index product(std::span<const Index> factors) {
  Index result = 1;
  for (const Index &factor : factors)
    result = result * factor;
  return result;
}

Indices contiguousStrides(const Indices &sizes) {
  Indices strides(sizes.size(), 1);
  for (size_t dim = sizes.size(); dim > 1; --dim)
    strides[dim - 2] = strides[dim - 1] * sizes[dim - 1];
  return strides;
}

std::string toString(const Indices &indices) {
  std::string text;
  for (const Index &index : indices)
    text += (text.empty() ? "" : ", ") + index.str();
  return "[" + text + "]";
}

} // namespace fusejit
