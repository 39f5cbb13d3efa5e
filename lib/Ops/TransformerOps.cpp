// The fast paths of nn.MultiheadAttention and nn.TransformerEncoder, composed of other ops.
//
// A nested tensor is a tuple of a padded tensor and the mask of its valid positions. Its shape then
// does not depend on the lengths, and one plan serves them all.

#include "Families.h"

#include <cmath>

namespace fusejit {
namespace {

using MaybeInt = std::optional<int64_t>;

/// Lines a mask up with scores of [batch, head, query, key]. Whatever is not zero hides a key.
Expr hiddenBy(Expr mask, MaybeInt type) {
  if (mask.rank() != (type == 2 ? 4 : 2) || !type || *type < 0 || *type > 2)
    fail("{} is not a mask of the given type", mask.describe());
  mask = cast(mask, DType::Bool);
  return type == 1 ? unsqueeze(unsqueeze(mask, 1), 1) : mask;
}

/// Gives the output and each head's weights.
std::pair<Expr, Expr> attend(std::array<Expr, 3> inputs, int64_t width, int64_t heads,
                             Expr inWeight, Expr inBias, Expr outWeight, Expr outBias,
                             MaybeExpr hidden) {
  Indices sizes = inputs[0].sizes();
  Assumptions &assumptions = inputs[0].assumptions();
  if (heads <= 0 || width < 0 || width % heads != 0 || inWeight.rank() != 2 || inBias.rank() != 1 ||
      !assumptions.equal(inWeight.size(0), Index(width) * 3) ||
      !assumptions.equal(inBias.size(0), Index(width) * 3))
    fail("{} cannot project to {} heads of {} features in all", inWeight.describe(), heads, width);
  Index start = 0;
  for (Expr &x : inputs) {
    if (x.rank() != 3 || !assumptions.equal(x.size(0), sizes[0]) ||
        !assumptions.equal(x.size(1), sizes[1]) || !assumptions.equal(x.size(2), width))
      fail("expected batches of equal sequences with {} features, but got {}", width, x.describe());
    x = applyTensorOp("aten::linear", x,
                      {slice(inWeight, 0, start, width), slice(inBias, 0, start, width)});
    x = transpose(reshape(x, {sizes[0], sizes[1], heads, width / heads}), 1, 2);
    start = start + width;
  }
  auto [query, key, value] = inputs;
  int64_t depth = width / heads;
  query = applyTensorOp("aten::mul", query, {1 / std::sqrt(static_cast<double>(depth))});
  Expr scores = applyTensorOp("aten::matmul", query, {transpose(key, 2, 3)});
  if (hidden)
    scores = where(expand(*hidden, scores.sizes()), -infinity, scores);
  // Unlike scaled_dot_product_attention, this gives NaN for a row that sees no key.
  Expr weights = applyTensorOp("aten::softmax", scores, {Index(-1)});
  Expr mixed = reshape(transpose(applyTensorOp("aten::matmul", weights, {value}), 1, 2), sizes);
  return {applyTensorOp("aten::linear", mixed, {outWeight, outBias}), weights};
}

Abstract multiHeadAttention(Expr query, Expr key, Expr value, int64_t width, int64_t heads,
                            Expr inWeight, Expr inBias, Expr outWeight, Expr outBias,
                            MaybeExpr mask, bool needsWeights, bool averages, MaybeInt maskType) {
  auto [output, weights] = attend({query, key, value}, width, heads, inWeight, inBias, outWeight,
                                  outBias, mask ? hiddenBy(*mask, maskType) : mask);
  if (!needsWeights)
    return tupleOf({output, None()});
  return tupleOf(
      {output, averages ? applyTensorOp("aten::mean", weights, {tupleOf({Index(1)})}) : weights});
}

Abstract encoderLayer(const std::vector<Expr> &source, int64_t width, int64_t heads, Expr inWeight,
                      Expr inBias, Expr outWeight, Expr outBias, bool usesGelu, bool normFirst,
                      double epsilon, Expr scale1, Expr shift1, Expr scale2, Expr shift2,
                      Expr upWeight, Expr upBias, Expr downWeight, Expr downBias, MaybeExpr mask,
                      MaybeInt maskType) {
  bool nested = source.size() == 2;
  if (source.empty() || (nested && mask))
    fail("expected a tensor, or a nested tensor without a mask");
  MaybeExpr hidden = nested ? hiddenBy(~source[1], 1) : mask ? hiddenBy(*mask, maskType) : mask;
  auto residual = [&](Expr x, Expr scale, Expr shift, auto branch) {
    auto normalize = [&](Expr y) {
      return applyTensorOp("aten::layer_norm", y, {tupleOf({Index(width)}), scale, shift, epsilon});
    };
    Expr sum = applyTensorOp("aten::add", x, {branch(normFirst ? normalize(x) : x)});
    return normFirst ? sum : normalize(sum);
  };
  Expr attended = residual(source[0], scale1, shift1, [&](Expr x) {
    return attend({x, x, x}, width, heads, inWeight, inBias, outWeight, outBias, hidden).first;
  });
  Expr output = residual(attended, scale2, shift2, [&](Expr x) {
    x = applyTensorOp(usesGelu ? "aten::gelu" : "aten::relu",
                      applyTensorOp("aten::linear", x, {upWeight, upBias}));
    return applyTensorOp("aten::linear", x, {downWeight, downBias});
  });
  return nested ? tupleOf({output, source[1]}) : output;
}

void requirePaddingMask(Expr padded, Expr mask) {
  Assumptions &assumptions = mask.assumptions();
  if (mask.dtype() != DType::Bool || mask.rank() != 2 || padded.rank() != 3 ||
      !assumptions.equal(mask.size(0), padded.size(0)) ||
      !assumptions.equal(mask.size(1), padded.size(1)))
    fail("{} is not a padding mask for {}", mask.describe(), padded.describe());
}

bool isLeftAligned(Expr padded, Expr mask) {
  requirePaddingMask(padded, mask);
  const Tensor &valid = elementsOf(mask);
  for (int64_t at = 1; at < valid.numel(); ++at)
    if (at % valid.sizes[1] != 0 && valid.at(at).toInt() > valid.at(at - 1).toInt())
      return false;
  return true;
}

Abstract nest(Expr padded, Expr mask, bool checks) {
  requirePaddingMask(padded, mask);
  if (checks && !isLeftAligned(padded, mask))
    fail("the mask must be left-aligned without gaps");
  Builder &builder = *mask.builder;
  // Gaps only shorten a sequence. As in PyTorch, it is an error if every sequence is empty.
  Expr lasts = reduce(ScalarOp::Add, cast(mask, DType::Int64), {1}) - 1;
  Expr latest = map(ScalarOp::CheckIndex, {reduce(ScalarOp::Max, lasts, {0}), builder.index(0),
                                           builder.index(mask.size(1))});
  Expr valid = positions(builder, mask.sizes(), 1) <= minimum(lasts, latest);
  // The padding is cleared, since it may hold NaN.
  return tupleOf({where(unsqueeze(valid, 2), padded, 0), valid});
}

Expr pad(Builder &builder, const std::vector<Expr> &nested, double padding, const Abstract &sizes) {
  if (nested.size() != 2 || !sizes.isSequence() ||
      !areEqual(builder, sizes, applyOp(builder, "aten::size", {nested[0]})))
    fail("a nested tensor can be padded only to the sizes that it was made from");
  return where(unsqueeze(nested[1], 2), nested[0], padding);
}

} // namespace

void defineTransformerOps(OpRegistry &ops) {
  constexpr std::string_view projections =
      "Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias";
  ops.define(
      fmt::format("aten::_native_multi_head_attention(Tensor query, Tensor key, Tensor value, "
                  "int embed_dim, int num_head, {}, Tensor? mask=None, bool need_weights=True, "
                  "bool average_attn_weights=True, int? mask_type=None) -> (Tensor, Tensor)",
                  projections),
      multiHeadAttention);
  for (const char *source : {"Tensor", "Tensor[]"})
    ops.define(
        fmt::format("aten::_transformer_encoder_layer_fwd({} src, int embed_dim, int num_heads, "
                    "{}, bool use_gelu, bool norm_first, float eps, Tensor norm_weight_1, "
                    "Tensor norm_bias_1, Tensor norm_weight_2, Tensor norm_bias_2, "
                    "Tensor ffn_weight_1, Tensor ffn_bias_1, Tensor ffn_weight_2, "
                    "Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None) -> Tensor",
                    source, projections),
        encoderLayer);
  ops.define("aten::_nested_tensor_from_mask_left_aligned(Tensor t, Tensor mask) -> bool",
             isLeftAligned);
  ops.define(
      "aten::_nested_tensor_from_mask(Tensor t, Tensor mask, bool mask_check=True) -> Tensor",
      nest);
  ops.define(
      "aten::to_padded_tensor(Tensor[] self, float padding, int[]? output_size=None) -> Tensor",
      pad);
  ops.define("prim::is_nested(Tensor[] nested) -> bool", [] { return true; });
  ops.define("aten::dim(Tensor[] nested) -> int", [] { return Index(3); });
  ops.define("prim::dtype(Tensor[] nested) -> int",
             [](Builder &builder, const std::vector<Abstract> &nested) {
               if (nested.empty())
                 fail("expected a nested tensor");
               return applyOp(builder, "prim::dtype", {nested[0]});
             });
  ops.define("prim::device(Tensor[] nested) -> Device", [] { return std::string("cpu"); });
}

} // namespace fusejit
