#pragma once

#include "Families.h"

// The parts of norms and of attention that PyTorch's ops and ONNX's share.

namespace fusejit {

/// A tensor after a norm, and the statistics that it was scaled by, with their dimensions kept.
struct Standardized {
  Expr result, mean, inverseDeviation;
};
Expr meanOver(Expr x, const std::vector<size_t> &dims);
/// Scales `dims` to a mean square of one, after centring them if asked.
Standardized standardize(Expr x, const std::vector<size_t> &dims, double epsilon, bool centre);
/// x * weight + bias, as far as those are given.
Expr affine(Expr x, MaybeExpr weight, MaybeExpr bias);

/// Gives each of `heads` query heads the key or value head of its group.
Expr repeatHeads(Expr x, const Index &heads);
/// The products of queries and keys, times `scale` or else over the root of their depth.
Expr scaleScores(Expr products, const Index &depth, std::optional<double> scale);

struct Attended {
  Expr output;
  /// Each row's exponentials, their sum, and the score that they are relative to.
  Expr weights, total, shift;
};
/// Mixes `value` by the softmax of `scores`. A row that sees no key gives zeros, not NaN. A `sink`
/// is one more score, of a key without a value.
Attended mixValues(Expr scores, Expr value, MaybeExpr sink = {});

} // namespace fusejit
