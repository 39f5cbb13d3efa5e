#pragma once

#include "Terms.h"

#include <unordered_set>

namespace fusejit::kernel {

/// Some loops, and the coordinates in a tensor that they stand for.
struct Piece {
  std::vector<Var> vars;
  Indices coordinates;
  const Term *term = nullptr;
};

/// The state of lowerGroup.
class Lowering {
public:
  explicit Lowering(const Graph &group);
  Formulas run();

private:
  struct SameTerm {
    size_t operator()(const Term *term) const;
    bool operator()(const Term *a, const Term *b) const;
  };

  const Term *intern(Term term);
  const Term *apply(ScalarOp op, DType dtype, std::vector<const Term *> operands, int site = 0);
  VarSet varsOf(const Indices &indices) const;
  /// Adds a loop to `vars` and returns its counter. It prefers the innermost enclosing variable.
  Index addLoop(std::vector<Var> &vars, const Index &extent, const VarSet &taken);
  /// Puts loops of `extents` in place of `count` loops of `piece` from `first` on. `values` gives
  /// the old counters in terms of the new.
  Piece replaceLoops(const Piece &piece, size_t first, size_t count, const Indices &extents,
                     const VarSet &taken, const std::function<Indices(const Indices &)> &values);
  std::vector<const Term *> lowerPiece(const Value *value, Piece &piece);
  /// Lowers `value` over the loops of `whole`, reshaped to suit. `taken` are the variables in use
  /// around it, and `strides` those of the tensor that it will be written to, if any.
  std::vector<Piece> lowerOver(const Value *value, Piece whole, const VarSet &taken,
                               const Indices *strides);
  Piece mergeLoops(const Value *value, Piece piece, std::span<const Term *const> terms,
                   const VarSet &taken, const Indices *strides);
  std::vector<Piece> lowerWhole(const Value *output, const Indices &strides);
  /// Loops of the writes so far in which all of `output` is computed, each element once.
  std::optional<Piece> coveringPiece(const Value *output);
  const Term *lower(const Value *value, const Indices &at);
  const Term *lowerBroadcast(const Value *value, const Indices &at);
  const Term *lowerAfresh(const Value *value, const Indices &at);
  /// Where the piece is not known, each candidate is read at the nearest of its own coordinates.
  const Term *lowerConcat(const Node &node, Indices at);
  const Term *reduce(ScalarOp op, const Term *term, std::vector<Var> vars);
  const Term *lowerReduce(const Node &node, const Indices &at);

  /// Lowers a matmul's left operand. A window over a tensor in memory stays there: its depth
  /// becomes the loops that cancel its divisions. A concatenation along the depth stays in pieces.
  std::vector<Piece> lowerLeft(const Value *left, Indices at);
  /// The operands of a Contract. Where the rows of a load are several loops, or lie unevenly, their
  /// offsets become a term apart, so that one tile can span those loops.
  std::vector<const Term *> tileOperands(const Term *a, const Term *b, std::span<const Var> depth);
  const Term *lowerMatmul(const Node &node, const Indices &at);
  const Term *multiplyPiece(const Node &node, const Indices &at, const Piece &piece);

  const Graph &group;
  Formulas formulas;
  std::unordered_map<const Node *, int> sites;
  std::unordered_set<const Term *, SameTerm, SameTerm> interned;
  std::unordered_map<const Value *, std::vector<std::pair<Indices, const Term *>>> lowered;
  /// The variables of the loops around what is being lowered, outermost first.
  std::vector<Var> enclosing;
};

} // namespace fusejit::kernel
