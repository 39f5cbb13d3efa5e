#pragma once

#include "Onnx.h"

namespace fusejit::onnx {

/// Stands for (values - zero) * scale.
struct Quantized {
  Expr values, scale;
  MaybeExpr zero;
};

/// The product of two quantised matrices, in floats. `b` may have a scale for each column.
Expr scaledProduct(const Quantized &a, const Quantized &b, MaybeExpr bias);

} // namespace fusejit::onnx
