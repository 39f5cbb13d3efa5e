// Attention and rotary embeddings as the standard domain has them.

#include "Attention.h"

#include "../Normalization.h"

namespace fusejit::onnx {
namespace {

Expr sharedHeads(Expr x, Expr query) {
  requireFloat(x);
  requireRank(x, 4, "key or value");
  x = repeatHeads(cast(x, query.dtype()), query.size(1));
  return expand(x, withSize(x.sizes(), 0, query.size(0)));
}

/// A mask that is shorter than the keys hides the rest.
Expr biasFromMask(Expr mask, Expr like, const Index &keys) {
  Expr bias = mask.dtype() == DType::Bool ? where(mask, literal(like, 0), -infinity) : mask;
  size_t last = existingDim(mask, -1);
  if (mask.assumptions().lessEqual(keys, mask.size(last)))
    return bias;
  Indices rest = withSize(mask.sizes(), last, keys - mask.size(last));
  return concat({bias, expand(literal(bias, -infinity), rest)}, last);
}

Abstract attend(Expr query, Expr key, Expr value, MaybeExpr mask, MaybeExpr pastKey,
                MaybeExpr pastValue, MaybeExpr keyCounts, int64_t causal, int64_t queryHeads,
                int64_t keyHeads, std::optional<double> scale, double softcap, int64_t stage,
                int64_t leftWindow, int64_t rightWindow, MaybeDType precision) {
  if (pastKey.has_value() != pastValue.has_value() || (pastKey && keyCounts))
    fail("'past_key' and 'past_value' go together, and not with 'nonpad_kv_seqlen'");
  if (stage < 0 || stage > 3 || leftWindow < -1 || rightWindow < -1)
    fail("'qk_matmul_output_mode' or a window's size is out of range");
  bool isJoined = query.rank() == 3;
  if (isJoined) {
    query = splitHeads(query, queryHeads);
    key = splitHeads(key, keyHeads);
    value = splitHeads(value, keyHeads);
  }
  Builder &builder = *query.builder;
  key = afterPast(pastKey, key);
  value = afterPast(pastValue, value);
  Attention attention(precision == DType::Float64 ? cast(query, *precision) : query, key, value);
  if (mask)
    attention.addBias(biasFromMask(*mask, query, key.size(2)));
  Expr own = attention.queryPositions() + builder.index(pastKey ? pastKey->size(2) : 0);
  if (keyCounts) {
    Expr count = alongDim(cast(*keyCounts, DType::Int64), 0, 4);
    attention.restrictTo(attention.keyPositions() < count);
    own = own + count - builder.index(query.size(2));
  }
  if (causal)
    attention.restrictTo(attention.keyPositions() <= own);
  if (leftWindow >= 0)
    attention.restrictTo(own - attention.keyPositions() <= builder.index(leftWindow));
  if (rightWindow >= 0)
    attention.restrictTo(attention.keyPositions() - own <= builder.index(rightWindow));
  auto [scores, heads] = attention.compute(scale, softcap);
  heads = cast(heads, query.dtype());
  return tupleOf(
      {isJoined ? joinHeads(heads) : heads, key, value, cast(scores[stage], query.dtype())});
}

/// Rotates [batch, position, head * depth], or heads, by the first `width / 2` angles.
Expr rotateInput(Expr x, int64_t heads, Expr cosines, Expr sines, int64_t width, bool interleaved) {
  Expr split = x.rank() == 3 ? splitHeads(x, heads) : x;
  requireRank(split, 4, "input");
  Index pairs = floorDiv(width > 0 ? width : split.size(3), 2);
  auto leading = [&](Expr angles) {
    return applyTensorOp("aten::narrow", angles, {Index(-1), Index(0), pairs});
  };
  Expr rotated = rotate(split, leading(cosines), leading(sines), interleaved);
  return x.rank() == 3 ? joinHeads(rotated) : rotated;
}

Expr rowsOf(Expr table, Expr picks) { return applyTensorOp("aten::embedding", table, {picks}); }

/// One position stands for the first of a run.
Expr rotateFromPositions(Expr x, Expr ids, Expr cosines, Expr sines, int64_t interleaved,
                         int64_t heads, int64_t width, double /*scale*/, int64_t isPacked) {
  if (isPacked)
    fail("packed batches are not supported");
  requireRank(cosines, 2, "cos_cache");
  Assumptions &assumptions = x.assumptions();
  if (ids.rank() <= 1)
    ids = scalarFrom(cast(ids, DType::Int64)) +
          positions(*x.builder, {1, x.size(existingDim(x, -2))}, 1);
  if (width == 0)
    width = assumptions.pin(cosines.size(1)) * 2;
  if (heads == 0 && width > 0)
    heads = assumptions.pin(x.sizes().back()) / width;
  return rotateInput(x, heads, rowsOf(cosines, ids), rowsOf(sines, ids), width, interleaved);
}

} // namespace

Expr splitHeads(Expr x, int64_t heads) {
  requireRank(x, 3, "query, key or value");
  if (heads < 1 || !x.assumptions().equal(mod(x.size(2), heads), 0))
    fail("{} does not split into {} heads", x.describe(), heads);
  return transpose(reshape(x, {x.size(0), x.size(1), heads, floorDiv(x.size(2), heads)}), 1, 2);
}

Expr joinHeads(Expr x) {
  return reshape(transpose(x, 1, 2), {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

Expr afterPast(MaybeExpr past, Expr heads) {
  if (!past)
    return heads;
  requireRank(*past, 4, "past");
  return concat({cast(*past, heads.dtype()), heads}, 2);
}

Expr rotate(Expr heads, Expr cosines, Expr sines, bool interleaved) {
  requireFloat(heads);
  requireRank(cosines, 3, "cos_cache");
  requireRank(sines, 3, "sin_cache");
  const Index &pairs = cosines.size(2);
  if (heads.assumptions().less(heads.size(3), pairs * 2))
    fail("{} has too many angles for {}", cosines.describe(), heads.describe());
  Expr x = widen(heads);
  Expr first = slice(x, 3, 0, pairs, interleaved ? 2 : 1);
  Expr second = slice(x, 3, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1);
  auto angles = [&](Expr given) {
    return expand(unsqueeze(cast(given, x.dtype()), 1), first.sizes());
  };
  Exprs turned{first * angles(cosines) - second * angles(sines),
               first * angles(sines) + second * angles(cosines)};
  Expr rotated = reshape(stack(turned, interleaved ? 4 : 3), withSize(x.sizes(), 3, pairs * 2));
  return cast(concat({rotated, slice(x, 3, pairs * 2, x.size(3) - pairs * 2)}, 3), heads.dtype());
}

Attention::Attention(Expr givenQuery, Expr givenKey, Expr givenValue)
    : dtype(givenQuery.dtype()), query(widen(givenQuery)), key(givenKey), value(givenValue) {
  requireFloat(query);
  requireRank(query, 4, "query");
  key = sharedHeads(key, query);
  value = sharedHeads(value, query);
  scoreSizes = withSize(query.sizes(), 3, key.size(2));
}

void Attention::addBias(Expr more) {
  expand(more, scoreSizes);
  more = cast(more, query.dtype());
  bias = bias ? *bias + more : more;
}

void Attention::restrictTo(Expr visible) {
  bias = where(visible, bias.value_or(literal(query, 0)), -infinity);
}

Attention::Stages Attention::compute(std::optional<double> scale, double softcap,
                                     MaybeExpr sink) const {
  Expr scores = scaleScores(matmul(query, transpose(key, 2, 3)), query.size(3), scale);
  Expr capped = softcap > 0 ? tanh(scores / softcap) * softcap : scores;
  Expr biased = bias ? capped + expand(*bias, scores.sizes()) : capped;
  auto [heads, weights, total, shift] =
      mixValues(biased, value, sink ? cast(*sink, scores.dtype()) : sink);
  return {{scores, capped, biased, where(equal(total, 0), 0, weights / total)}, cast(heads, dtype)};
}

void defineAttentionOps(OpRegistry &ops) {
  ops.define("onnx::Attention(Tensor Q, Tensor K, Tensor V, Tensor? attn_mask=None, "
             "Tensor? past_key=None, Tensor? past_value=None, Tensor? nonpad_kv_seqlen=None, *, "
             "int is_causal=0, int q_num_heads=0, int kv_num_heads=0, float? scale=None, "
             "float softcap=0, int qk_matmul_output_mode=0, int left_window_size=-1, "
             "int right_window_size=-1, ScalarType? softmax_precision=None) -> "
             "(Tensor, Tensor, Tensor, Tensor)",
             attend);
  ops.define("onnx::RotaryEmbedding(Tensor X, Tensor cos_cache, Tensor sin_cache, "
             "Tensor? position_ids=None, *, int interleaved=0, int num_heads=0, "
             "int rotary_embedding_dim=0) -> Tensor",
             [](Expr x, Expr cosines, Expr sines, MaybeExpr ids, int64_t interleaved, int64_t heads,
                int64_t width) {
               return rotateInput(x, heads, ids ? rowsOf(cosines, *ids) : cosines,
                                  ids ? rowsOf(sines, *ids) : sines, width, interleaved);
             });
  ops.define("com_microsoft::RotaryEmbedding(Tensor input, Tensor position_ids, Tensor cos_cache, "
             "Tensor sin_cache, *, int interleaved=0, int num_heads=0, int rotary_embedding_dim=0, "
             "float scale=1, int is_packed_batching=0) -> Tensor",
             rotateFromPositions);
}

} // namespace fusejit::onnx
