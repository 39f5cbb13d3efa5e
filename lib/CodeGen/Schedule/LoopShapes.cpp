#include "LoopShapes.h"

#include <algorithm>

namespace fusejit::kernel {
namespace {

bool isSymbolic(const Index &index) {
  return std::ranges::all_of(index.variables(), &Variable::isSymbol);
}

/// Tiles and scans need their loop whole.
bool isPinned(std::span<const Term *const> terms, Var var) {
  return std::ranges::any_of(terms, [&](const Term *term) {
    return term->columns == var || (term->kind == Term::Kind::Scan && term->bound[0] == var);
  });
}

/// The rows of contractions, and the long loops that their operands' vectors run along.
struct TileLoops {
  TileLoops(std::span<const Term *const> terms, const Indices &extents) {
    constexpr int64_t shortestVector = 16;
    VarSet batches;
    for (const Term *term : terms) {
      if (term->kind != Term::Kind::Contract)
        continue;
      batches |= term->operands[1]->free;
      Var depth = term->bound.back();
      if (term->operands[0]->kind == Term::Kind::Apply &&
          provablyNonNegative(extents[depth] - shortestVector)) {
        rows |= term->operands[0]->free;
        vectors.push_back(depth);
      }
    }
    rows &= ~batches;
  }

  /// Whether `term` can afford a division of `var`, since it takes one for a whole row.
  bool affordsDivision(const Term &term, Var var) const {
    if (!rows[var] || term.hasLoops() || term.kind == Term::Kind::Seam)
      return false;
    return term.kind == Term::Kind::Apply || isSubset(term.free, rows) ||
           std::ranges::any_of(vectors, [&](Var vector) {
             return term.index.coefficient(variableOf(vector)) == Index(1);
           });
  }

  VarSet rows;
  std::vector<Var> vectors;
};

/// Whether many loads read one buffer, as the taps of a window do.
bool slidesWindow(std::span<const Term *const> terms, Var var) {
  constexpr int fewestTaps = 9;
  std::unordered_map<int, int> taps;
  return std::ranges::any_of(terms, [&](const Term *term) {
    return term->kind == Term::Kind::Load && term->free[var] && ++taps[term->buffer] == fewestTaps;
  });
}

std::optional<Index> findFactor(const Index &index, Var var, const Index &extent) {
  for (const IndexTerm &term : index.terms())
    for (const auto &atom : term.factors) {
      if (atom->kind != IndexAtom::Kind::FloorDiv && atom->kind != IndexAtom::Kind::Mod)
        continue;
      if (auto inner = findFactor(atom->lhs, var, extent))
        return inner;
      auto step = atom->lhs.coefficient(variableOf(var));
      if (!step || !provablyNonNegative(*step) || !isSymbolic(*step) || !isSymbolic(atom->rhs))
        continue;
      auto factor = exactDiv(atom->rhs, *step);
      if (factor && *factor != 1 && *factor != extent && exactDiv(extent, *factor))
        return factor;
    }
  return std::nullopt;
}

/// Where `offset < 0` changes its answer, if `var` alone decides that.
std::optional<Index> findSeam(const Index &offset, Var var, const Index &extent) {
  auto step = offset.coefficient(variableOf(var));
  Index start = offset.substitute(variableOf(var), 0);
  if (!step || !step->isConstant() || *step == 0 || !isSymbolic(start))
    return std::nullopt;
  Index at = step->constant() > 0 ? ceilDiv(-start, *step) : floorDiv(start, -*step) + 1;
  bool inside =
      provablyNonNegative(at) && provablyNonNegative(extent - at) && at != 0 && at != extent;
  return inside ? std::optional(at) : std::nullopt;
}

} // namespace

std::optional<Split> findSplit(std::span<const Term *const> terms, std::span<const Var> vars,
                               const Indices &extents) {
  TileLoops tiles(terms, extents);
  for (Var var : vars) {
    if (isPinned(terms, var))
      continue;
    for (const Term *term : terms) {
      if (term->index.isConstant() || !term->free[var] || term->kind == Term::Kind::RowOffset ||
          tiles.affordsDivision(*term, var))
        continue;
      if (auto factor = findFactor(term->index, var, extents[var]))
        return Split{Split::Kind::Factor, var, *factor};
      if (term->kind == Term::Kind::Seam)
        if (auto seam = findSeam(term->index, var, extents[var]))
          return Split{Split::Kind::Seam, var, *seam};
    }
  }
  return std::nullopt;
}

bool isLinearIn(const Index &index, std::span<const Var> vars) {
  return std::ranges::all_of(vars, [&](Var var) {
    auto step = index.coefficient(variableOf(var));
    return step && isSymbolic(*step);
  });
}

bool isLinearLoad(const Term &term, std::span<const Var> vars) {
  return term.kind == Term::Kind::Load && term.operands.empty() && isLinearIn(term.index, vars);
}

bool walksAsOne(const Index &index, Var outer, Var inner, const Indices &extents) {
  auto outerStep = index.coefficient(variableOf(outer));
  auto innerStep = index.coefficient(variableOf(inner));
  return outerStep && innerStep && *outerStep == *innerStep * extents[inner];
}

bool walksAsOne(std::span<const Term *const> terms, Var outer, Var inner, const Indices &extents) {
  // Longer loops are enough rows by themselves.
  constexpr int64_t mostRowsToJoin = 47;
  // Neighbouring windows share their loads only along a loop of their own.
  constexpr int64_t mostWindowsToJoin = 11;
  TileLoops tiles(terms, extents);
  bool isShort = !extents[inner].isConstant() ||
                 extents[inner].constant() <=
                     (slidesWindow(terms, inner) ? mostWindowsToJoin : mostRowsToJoin);
  return !isPinned(terms, outer) && !isPinned(terms, inner) &&
         std::ranges::all_of(terms, [&](const Term *term) {
           if (isShort && tiles.affordsDivision(*term, outer) &&
               tiles.affordsDivision(*term, inner))
             return true;
           return term->free[outer] == term->free[inner] &&
                  (term->kind == Term::Kind::RowOffset ||
                   walksAsOne(term->index, outer, inner, extents));
         });
}

} // namespace fusejit::kernel
