// Weights of a few bits, with a scale for each block. A plan expands them to floats once.

#include "Quantization.h"

#include <algorithm>

namespace fusejit::onnx {
namespace {

/// What bitsandbytes' codes of four bits stand for: FP4, and then NF4.
// clang-format off
constexpr std::array<std::array<float, 16>, 2> codeBooks{{
    {0, 1.F / 192, 2.F / 3, 1, 1.F / 3, 0.5F, 1.F / 6, 0.25F,
     -0.F, -1.F / 192, -2.F / 3, -1, -1.F / 3, -0.5F, -1.F / 6, -0.25F},
    {-1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
     0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1}}};
// clang-format on

/// Turns the last dimension's bytes into `count` integers of `bits` each, lowest bits first.
Expr unpack(Expr bytes, int64_t bits, const Index &count) {
  size_t last = existingDim(bytes, -1);
  if (bits != 2 && bits != 4 && bits != 8)
    fail("weights of {} bits are not supported", bits);
  int64_t perByte = 8 / bits;
  if (bytes.dtype() != DType::UInt8 || bytes.assumptions().less(bytes.size(last) * perByte, count))
    fail("{} does not hold rows of {} integers", bytes.describe(), count.str());
  Expr repeated = slice(repeatEach(bytes, last, perByte), last, 0, count);
  Expr shift = bytes.builder->index(mod(coordinatesOf({count})[0], perByte) * bits, {count});
  return map(ScalarOp::ShiftRight, {repeated, cast(shift, DType::UInt8)}) & ((1 << bits) - 1);
}

/// Blocks along the last dimension. Zero points are packed too, or are floats, or are the middle.
Expr dequantizePacked(Expr bytes, Expr scales, MaybeExpr zeros, int64_t bits, int64_t block,
                      const Index &width) {
  requireFloat(scales);
  Expr whole = cast(unpack(bytes, bits, width), computeType(scales.dtype()));
  if (zeros && !isFloat(zeros->dtype()))
    zeros = unpack(*zeros, bits, scales.size(existingDim(scales, -1)));
  Expr zero = zeros ? cast(spread(*zeros, whole, -1, block), whole.dtype())
                    : literal(whole, 1 << (bits - 1));
  return (whole - zero) * widen(spread(scales, whole, -1, block));
}

/// `weights` are [columns, depth], and wide.
Expr linear(Expr x, Expr weights, MaybeExpr bias) {
  return cast(
      applyTensorOp("aten::linear", widen(x), {weights, bias ? Abstract(widen(*bias)) : None()}),
      x.dtype());
}

Expr multiplyByPacked(Expr x, Expr bytes, Expr scales, MaybeExpr zeros, MaybeExpr groups,
                      MaybeExpr bias, int64_t depth, int64_t columns, int64_t block, int64_t bits) {
  if (groups)
    fail("'g_idx' is not supported");
  if (depth < 1 || columns < 1 || block < 1)
    fail("'K', 'N' and 'block_size' must be positive");
  auto asRows = [&](Expr flat) { return reshapeChecked(flat, {columns, -1}); };
  return linear(x,
                dequantizePacked(asRows(bytes), asRows(scales), zeros ? asRows(*zeros) : zeros,
                                 bits, block, depth),
                bias);
}

/// Bytes are packed. Other tensors were widened from 4 bits when they were loaded.
Expr gatherQuantized(Expr data, Expr indices, Expr scales, MaybeExpr zeros, int64_t gatherAxis,
                     int64_t axis, int64_t block, int64_t bits, bool isWidened) {
  size_t dim = existingDim(data, axis);
  if (block < 1 || bits < 1 || (!isWidened && dim + 1 != data.rank()))
    fail("expected blocks along the last axis, and a positive size for them");
  Expr table =
      isWidened ? dequantize(data, scales, zeros, axis, block, {})
                : dequantizePacked(data, scales, zeros, bits, block, data.size(dim) * (8 / bits));
  return take(cast(table, scales.dtype()), indices, gatherAxis);
}

/// Blocks run through the flattened matrix, and a byte's high bits come first.
Expr multiplyByCoded(Expr x, Expr bytes, Expr scales, int64_t depth, int64_t columns, int64_t block,
                     int64_t book, int64_t transposed) {
  if (depth < 1 || columns < 1 || block < 1 || (book != 0 && book != 1) || !transposed)
    fail("expected positive sizes, a 'quant_type' of 0 or 1, and transposed weights");
  Tensor values = Tensor::empty(DType::Float32, {std::ssize(codeBooks[book])});
  std::ranges::copy(codeBooks[book], values.as<float>());
  Expr pairs = unpack(reshapeChecked(bytes, {-1, 1}), 4, 2);
  Expr codes = applyTensorOp("aten::narrow", reshapeChecked(slice(pairs, 1, 1, 2, -1), {-1}),
                             {Index(0), Index(0), Index(columns) * depth});
  Expr weights = take(x.builder->constant(values), codes, 0);
  weights =
      weights * cast(spread(reshapeChecked(scales, {-1}), weights, 0, block), weights.dtype());
  return linear(x, cast(reshape(weights, {columns, depth}), computeType(x.dtype())), {});
}

} // namespace

void definePackedWeightOps(OpRegistry &ops) {
  ops.define("com_microsoft::MatMulNBits(Tensor A, Tensor B, Tensor scales, "
             "Tensor? zero_points=None, Tensor? g_idx=None, Tensor? bias=None, *, int K, int N, "
             "int block_size, int bits=4, int accuracy_level=0) -> Tensor",
             multiplyByPacked);
  ops.define("com_microsoft::GatherBlockQuantized(Tensor data, Tensor indices, Tensor scales, "
             "Tensor? zero_points=None, *, int gather_axis=0, int quantize_axis=1, "
             "int block_size=128, int bits=4, bool widened=False) -> Tensor",
             gatherQuantized);
  ops.define("com_microsoft::MatMulBnb4(Tensor A, Tensor B, Tensor absmax, *, int K, int N, "
             "int block_size, int quant_type, int transB=1, int training_mode=0) -> Tensor",
             multiplyByCoded);
}

} // namespace fusejit::onnx
