#pragma once

#include "Onnx.h"

// The parts of attention. Heads are tensors of [batch, head, position, depth].

namespace fusejit::onnx {

/// From [batch, position, head * depth].
Expr splitHeads(Expr x, int64_t heads);
Expr joinHeads(Expr x);
/// The heads that are cached, if any, and then the new ones.
Expr afterPast(MaybeExpr past, Expr heads);
/// Turns the leading pairs of each head by angles that are given as [batch, position, pair].
Expr rotate(Expr heads, Expr cosines, Expr sines, bool interleaved);

class Attention {
public:
  /// Each head of `key` and `value` serves a group of the query's.
  Attention(Expr query, Expr key, Expr value);

  /// Adds to the scores.
  void addBias(Expr more);
  /// Hides the keys where `visible` is false.
  void restrictTo(Expr visible);
  /// The positions of the queries and of the keys, which broadcast against the scores.
  Expr queryPositions() const { return positions(*query.builder, scoreSizes, 2); }
  Expr keyPositions() const { return positions(*query.builder, scoreSizes, 3); }

  struct Stages {
    /// The scores: as multiplied, then capped, then biased, then as probabilities.
    std::array<Expr, 4> scores;
    Expr heads;
  };
  /// A query that sees no key gives zeros. A `sink` is one more score, of a key without a value.
  Stages compute(std::optional<double> scale, double softcap = 0, MaybeExpr sink = {}) const;

private:
  DType dtype;
  Expr query, key, value;
  Indices scoreSizes;
  MaybeExpr bias;
};

} // namespace fusejit::onnx
