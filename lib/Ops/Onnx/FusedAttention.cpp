// The attention ops that ONNX Runtime's optimiser and model builder leave in a model. Where their
// documentation is silent, they mean what its CPU kernels compute.

#include "Attention.h"
#include "Quantization.h"

namespace fusejit::onnx {
namespace {

void refuseIf(bool isUsed, std::string_view feature) {
  if (isUsed)
    fail("{} is not supported", feature);
}

/// These ops take a scale of zero for the default.
std::optional<double> givenScale(double scale) {
  return scale == 0 ? std::nullopt : std::optional(scale);
}

/// `mask` holds a length for each item, perhaps followed by a start for each. Or else it is
/// positive for each visible key, of an item or of each of its queries.
Expr visibleKeys(const Attention &attention, Expr mask, const Index &batch) {
  mask = cast(mask, DType::Int64);
  if (mask.rank() == 2 || mask.rank() == 3)
    return unsqueeze(mask.rank() == 2 ? unsqueeze(mask, 1) : mask, 1) > 0;
  Assumptions &assumptions = mask.assumptions();
  if (mask.rank() == 1 && assumptions.equal(mask.size(0), batch))
    return attention.keyPositions() < alongDim(mask, 0, 4);
  if (mask.rank() != 1 || !assumptions.equal(mask.size(0), batch * 2))
    fail("a mask of {} is not supported", mask.describe());
  return (attention.keyPositions() < alongDim(slice(mask, 0, 0, batch), 0, 4)) &
         (attention.keyPositions() >= alongDim(slice(mask, 0, batch, batch), 0, 4));
}

struct Masking {
  MaybeExpr mask, bias;
  /// What a masked score has added to it.
  double filter;
  bool causal;
};

Expr attendMasked(Expr query, Expr key, Expr value, const Masking &masking, const Index &past,
                  double scale) {
  Attention attention(query, key, value);
  if (masking.mask)
    attention.addBias(where(visibleKeys(attention, *masking.mask, query.size(0)),
                            literal(widen(query), 0), masking.filter));
  if (masking.bias)
    attention.addBias(*masking.bias);
  // A lone query sees every key, also when they are not its own sequence's.
  if (Builder &builder = *query.builder; masking.causal)
    attention.restrictTo(
        (attention.keyPositions() <= attention.queryPositions() + builder.index(past)) |
        equal(builder.index(query.size(2)), 1));
  return joinHeads(attention.compute(givenScale(scale)).heads);
}

Exprs splitLast(Expr x, const Indices &widths) {
  Abstract pieces = applyOp(*x.builder, "aten::split_with_sizes", {x, listOf(widths), Index(-1)});
  return FromAbstract<Exprs>::convert(pieces, *x.builder);
}

/// `past` and the second result stack the keys and the values.
Abstract attendToProjections(const Exprs &projected, MaybeExpr past, int64_t heads,
                             const Masking &masking, double scale) {
  if (past)
    requireRank(*past, 5, "past");
  auto cached = [&](int64_t which) -> MaybeExpr {
    return past ? applyTensorOp("aten::select", *past, {Index(0), Index(which)}) : past;
  };
  Expr key = afterPast(cached(0), splitHeads(projected[1], heads));
  Expr value = afterPast(cached(1), splitHeads(projected[2], heads));
  Expr result = attendMasked(splitHeads(projected[0], heads), key, value, masking,
                             past ? past->size(3) : 0, scale);
  if (!key.assumptions().equal(key.size(3), value.size(3)))
    return tupleOf({result});
  return tupleOf({result, stack({key, value}, 0)});
}

Indices thirdsOf(Expr weights) {
  return Indices(3, floorDiv(weights.size(existingDim(weights, -1)), 3));
}

Abstract projectAndAttend(Expr x, Expr weights, MaybeExpr bias, MaybeExpr mask, MaybeExpr past,
                          MaybeExpr scoreBias, int64_t heads, int64_t causal, double filter,
                          double scale, const Indices &givenWidths, int64_t rotates,
                          int64_t sharesBuffer) {
  refuseIf(rotates, "'do_rotary'");
  refuseIf(sharesBuffer, "'past_present_share_buffer'");
  requireRank(weights, 2, "weights");
  Indices widths = givenWidths.empty() ? thirdsOf(weights) : givenWidths;
  if (widths.size() != 3)
    fail("'qkv_hidden_sizes' must have three items");
  Exprs projected = splitLast(weights, widths);
  Exprs biases = bias ? splitLast(*bias, widths) : Exprs();
  for (size_t i = 0; i < projected.size(); ++i)
    projected[i] = applyTensorOp(
        "aten::linear", x, {transpose(projected[i], 0, 1), bias ? Abstract(biases[i]) : None()});
  return attendToProjections(projected, past, heads, {mask, scoreBias, filter, causal != 0}, scale);
}

Abstract projectIntegersAndAttend(Expr x, Expr weights, Expr bias, Expr inputScale,
                                  Expr weightScale, MaybeExpr mask, MaybeExpr inputZero,
                                  MaybeExpr weightZero, MaybeExpr past, int64_t heads,
                                  int64_t causal, double filter, double scale) {
  Expr projected =
      scaledProduct({x, inputScale, inputZero}, {weights, weightScale, weightZero}, bias);
  return attendToProjections(splitLast(projected, thirdsOf(weights)), past, heads,
                             {mask, {}, filter, causal != 0}, scale);
}

Abstract multiHeadAttention(Expr query, MaybeExpr key, MaybeExpr value, MaybeExpr bias,
                            MaybeExpr mask, MaybeExpr scoreBias, MaybeExpr pastKey,
                            MaybeExpr pastValue, int64_t heads, int64_t causal, double filter,
                            double scale) {
  refuseIf(!key || !value, "packing the keys with the queries or the values");
  Exprs inputs{query, *key, *value};
  Indices widths;
  for (const Expr &input : inputs)
    widths.push_back(input.rank() == 4 ? input.size(1) * input.size(3)
                                       : input.size(existingDim(input, -1)));
  Exprs biases = bias ? splitLast(*bias, widths) : Exprs();
  // Keys and values that come as heads have had their bias added.
  for (size_t i = 0; i < inputs.size(); ++i)
    if (inputs[i].rank() != 4)
      inputs[i] =
          splitHeads(bias ? applyTensorOp("aten::add", inputs[i], {biases[i]}) : inputs[i], heads);
  Expr keys = afterPast(pastKey, inputs[1]);
  Expr values = afterPast(pastValue, inputs[2]);
  return tupleOf({attendMasked(inputs[0], keys, values, {mask, scoreBias, filter, causal != 0},
                               pastKey ? pastKey->size(2) : 0, scale),
                  keys, values});
}

/// A cache of `capacity` positions: the first `starts` of `past`, then `heads`, and then zeros.
Expr updateCache(MaybeExpr past, Expr heads, Expr starts, const Index &capacity) {
  Indices sizes = withSize(heads.sizes(), 2, capacity - (past ? past->size(2) : 0));
  Expr cache = afterPast(past, expand(literal(heads, 0), sizes));
  cache = where(positions(*heads.builder, cache.sizes(), 2) < starts, cache, 0);
  return overwrite(cache, heads, 2, starts, /*wraps=*/false);
}

Abstract groupQueryAttention(Expr query, MaybeExpr key, MaybeExpr value, MaybeExpr pastKey,
                             MaybeExpr pastValue, Expr lastPositions, Expr totalLength,
                             MaybeExpr cosines, MaybeExpr sines, MaybeExpr positionIds,
                             MaybeExpr scoreBias, MaybeExpr sink, int64_t heads, int64_t keyHeads,
                             double scale, double softcap, int64_t window, int64_t rotates,
                             int64_t interleaved, int64_t smooths, int64_t causal) {
  if (key.has_value() != value.has_value() || pastKey.has_value() != pastValue.has_value() ||
      (rotates && (!cosines || !sines)))
    fail("keys need values, and 'do_rotary' needs cosines and sines");
  if (heads < 1 || keyHeads < 1 || heads > (1 << 20) || keyHeads > heads)
    fail("{} heads cannot share {} heads of keys", heads, keyHeads);
  Builder &builder = *query.builder;
  Expr all = splitHeads(query, key ? heads : heads + 2 * keyHeads);
  Expr queries = slice(all, 1, 0, heads);
  Expr keys = key ? splitHeads(*key, keyHeads) : slice(all, 1, heads, keyHeads);
  Expr values = key ? splitHeads(*value, keyHeads) : slice(all, 1, heads + keyHeads, keyHeads);
  if (pastKey) {
    requireRank(*pastKey, 4, "past_key");
    requireRank(*pastValue, 4, "past_value");
  }

  // A first prompt fills the whole length, and its shorter items are padded on the right.
  Index length = queries.size(2);
  Index total = integerOf(totalLength);
  Index cached = pastKey ? pastKey->size(2) : 0;
  Index capacity = builder.assumptions.less(total, cached) ? cached : total;
  auto within = [&](Expr x, const Index &limit) {
    return map(ScalarOp::CheckIndex, {x, builder.index(0), builder.index(limit + 1)});
  };
  Expr ends = within(alongDim(cast(lastPositions, DType::Int64), 0, 4) + 1, capacity);
  Expr starts = builder.assumptions.equal(total, length)
                    ? builder.index(0, {1, 1, 1, 1})
                    : within(ends - builder.index(length), cached);
  if (rotates) {
    Expr ids =
        positionIds ? *positionIds : squeeze(starts, {2, 3}) + positions(builder, {1, length}, 1);
    for (Expr *turned : {&queries, &keys})
      *turned = rotate(*turned, take(*cosines, ids, 0), take(*sines, ids, 0), interleaved);
  }
  keys = updateCache(pastKey, keys, starts, capacity);
  values = updateCache(pastValue, values, starts, capacity);

  Attention attention(queries, slice(keys, 2, 0, total), slice(values, 2, 0, total));
  if (scoreBias)
    attention.addBias(applyTensorOp("aten::narrow", *scoreBias, {Index(-1), Index(0), total}));
  Expr distance = attention.queryPositions() + starts - attention.keyPositions();
  attention.restrictTo(attention.keyPositions() < within(ends, total));
  if (causal)
    attention.restrictTo(distance >= 0);
  if (window >= 0)
    attention.restrictTo(distance < builder.index(window));
  MaybeExpr extra = sink ? alongDim(*sink, 1, 4) : smooths > 0 ? literal(query, 0) : sink;
  return tupleOf(
      {joinHeads(attention.compute(givenScale(scale), softcap, extra).heads), keys, values});
}

} // namespace

void defineFusedAttentionOps(OpRegistry &ops) {
  constexpr std::string_view attributes =
      "*, int num_heads, int unidirectional=0, float mask_filter_value=-10000, float scale=0";
  ops.define(
      fmt::format("com_microsoft::Attention(Tensor input, Tensor weights, Tensor? bias=None, "
                  "Tensor? mask_index=None, Tensor? past=None, Tensor? attention_bias=None, "
                  "{}, int[] qkv_hidden_sizes=[], int do_rotary=0, "
                  "int past_present_share_buffer=0) -> (Tensor, Tensor)",
                  attributes),
      projectAndAttend);
  ops.define(fmt::format("com_microsoft::QAttention(Tensor input, Tensor weight, Tensor bias, "
                         "Tensor input_scale, Tensor weight_scale, Tensor? mask_index=None, "
                         "Tensor? input_zero_point=None, Tensor? weight_zero_point=None, "
                         "Tensor? past=None, {}) -> (Tensor, Tensor)",
                         attributes),
             projectIntegersAndAttend);
  ops.define(fmt::format("com_microsoft::MultiHeadAttention(Tensor query, Tensor? key=None, "
                         "Tensor? value=None, Tensor? bias=None, Tensor? key_padding_mask=None, "
                         "Tensor? attention_bias=None, Tensor? past_key=None, "
                         "Tensor? past_value=None, {}) -> (Tensor, Tensor, Tensor)",
                         attributes),
             multiHeadAttention);
  ops.define(
      "com_microsoft::GroupQueryAttention(Tensor query, Tensor? key, Tensor? value, "
      "Tensor? past_key, Tensor? past_value, Tensor seqlens_k, Tensor total_sequence_length, "
      "Tensor? cos_cache=None, Tensor? sin_cache=None, Tensor? position_ids=None, "
      "Tensor? attention_bias=None, Tensor? head_sink=None, *, int num_heads, "
      "int kv_num_heads, float scale=0, float softcap=0, int local_window_size=-1, "
      "int do_rotary=0, int rotary_interleaved=0, int smooth_softmax=0, int causal=1) -> "
      "(Tensor, Tensor, Tensor)",
      groupQueryAttention);
}

} // namespace fusejit::onnx
