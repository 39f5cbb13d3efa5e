// A matmul becomes contractions, which tiles compute, or else plain sums of products.

#include "Lowering.h"

#include "LoopShapes.h"

#include "fusejit/IR/Primitives.h"

#include <algorithm>

namespace fusejit::kernel {
namespace {

using Kind = Term::Kind;

constexpr int64_t mostRowsWithoutTiles = 2;

} // namespace

std::vector<Piece> Lowering::lowerLeft(const Value *left, Indices at) {
  VarSet taken = varsOf(at);
  Piece whole;
  at.back() = addLoop(whole.vars, left->sizes().back(), taken);
  whole.coordinates = broadcastCoordinates(at, left->sizes());
  VarSet depth = setOf(whole.vars);
  if (std::ranges::any_of(lowerPiece(left, whole), [&](const Term *term) {
        return term->kind == Kind::Seam && (term->free & depth).any();
      }))
    return lowerOver(left, whole, taken, nullptr);
  if (!isLinearLoad(*whole.term, {}) || isLinearLoad(*whole.term, whole.vars))
    return {whole};
  std::vector<Piece> pieces = lowerOver(left, whole, taken, nullptr);
  return pieces.size() == 1 && isLinearLoad(*pieces[0].term, pieces[0].vars) ? pieces
                                                                             : std::vector{whole};
}

std::vector<const Term *> Lowering::tileOperands(const Term *a, const Term *b,
                                                 std::span<const Var> depth) {
  if (!isLinearLoad(*a, depth))
    return {a, b};
  VarSet rows = a->free & ~b->free & ~setOf(depth);
  std::vector<IndexTerm> parts;
  for (const IndexTerm &part : a->index.terms())
    if ((varsOf({Index::fromTerms({part})}) & rows).any())
      parts.push_back(part);
  Index offset = Index::fromTerms(std::move(parts));
  if (rows.count() <= 1 && std::ranges::all_of(offset.variables(), [&](Variable variable) {
        return variable.isSymbol() || isLinearIn(offset, {&variable.id, 1});
      }))
    return {a, b};
  return {
      intern(
          {.kind = Kind::Load, .dtype = a->dtype, .index = a->index - offset, .buffer = a->buffer}),
      b, intern({.kind = Kind::RowOffset, .dtype = DType::Int64, .index = offset})};
}

const Term *Lowering::lowerMatmul(const Node &node, const Indices &at) {
  const Term *total = nullptr;
  for (const Piece &piece : lowerLeft(node.input(0), at)) {
    const Term *part = multiplyPiece(node, at, piece);
    total = total ? apply(ScalarOp::Add, part->dtype, {total, part}) : part;
  }
  return total;
}

const Term *Lowering::multiplyPiece(const Node &node, const Indices &at, const Piece &piece) {
  size_t last = at.size() - 1;
  const auto &[depth, left, a] = piece;
  Indices right = at;
  right[last - 1] = left.back();
  int panel = node.has("panel") ? static_cast<int>(node.integer("panel")) : 0;
  if (panel) {
    right.insert(right.end() - 2, floorDiv(at[last], panel));
    right.back() = mod(at[last], panel);
  }
  enclosing.append_range(depth);
  const Term *b = lowerBroadcast(node.input(1), right);
  enclosing.resize(enclosing.size() - depth.size());
  auto columns = at[last].asVariable();
  // A few rows do not pay for copying the right-hand side into panels.
  const Index &rows = node.output()->sizes()[last - 1];
  bool fewRows = !panel && rows.isConstant() && rows.constant() <= mostRowsWithoutTiles &&
                 node.input(0)->rank() <= node.input(1)->rank();
  if (fewRows || depth.empty() || !columns || columns->kind != Variable::Kind::Loop ||
      a->free[columns->id] || formulas.extents[columns->id] != node.output()->sizes().back())
    return reduce(ScalarOp::Add, apply(ScalarOp::Mul, a->dtype, {a, b}), depth);
  return intern({.kind = Kind::Contract,
                 .dtype = a->dtype,
                 .operands = tileOperands(a, b, depth),
                 .bound = depth,
                 .columns = columns->id,
                 .panel = b->kind == Kind::Load ? panel : 0});
}

} // namespace fusejit::kernel
