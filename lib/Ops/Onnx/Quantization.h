#pragma once

#include "Onnx.h"

namespace fusejit::onnx {

/// Stands for (values - zero) * scale.
struct Quantized {
  Expr values, scale;
  MaybeExpr zero;
};

/// Lines a scale or a zero point up with `x`. It is one number, or one for each position along
/// `axis`, or one for each `block` of them.
Expr spread(Expr parameter, Expr x, int64_t axis, int64_t block = 0);
/// ONNX's DequantizeLinear.
Expr dequantize(Expr x, Expr scale, MaybeExpr zero, int64_t axis, int64_t block, MaybeDType asked);
/// The product of two quantised matrices, in floats. `b` may have a scale for each column.
Expr scaledProduct(const Quantized &a, const Quantized &b, MaybeExpr bias);

void definePackedWeightOps(OpRegistry &ops);

} // namespace fusejit::onnx
