// Reductions keep their dtype, and an empty one gives its identity.

#include "../Normalization.h"
#include "Onnx.h"

namespace fusejit::onnx {
namespace {

using Dimensions = std::vector<size_t>;

Expr sum(Expr x, const Dimensions &dims) { return reduce(ScalarOp::Add, x, dims); }
Expr real(Expr x) { return isFloat(x.dtype()) ? x : cast(x, DType::Float64); }

Expr extremum(ScalarOp op, Expr x, const Dimensions &dims) {
  ScalarOp onBools = op == ScalarOp::Max ? ScalarOp::Or : ScalarOp::And;
  return reduce(x.dtype() == DType::Bool ? onBools : op, x, dims);
}

Expr logSumExp(Expr x, const Dimensions &dims) {
  return dims.empty() ? x
                      : applyTensorOp("aten::logsumexp", real(x),
                                      {listOf(Ints(dims.begin(), dims.end())), true});
}

void defineTotals(OpRegistry &ops) {
  auto define = [&](std::string_view name, Expr (*body)(Expr, const Dimensions &)) {
    ops.define(fmt::format("onnx::Reduce{}(Tensor data, Tensor? axes=None, *, int keepdims=1, "
                           "int noop_with_empty_axes=0) -> Tensor",
                           name),
               [=](Expr x, MaybeExpr axes, int64_t keeps, int64_t emptyMeansNone) {
                 if (name != "Max" && name != "Min")
                   rejectBool(x.dtype());
                 Dimensions dims = wrapDims(axesOf(axes), x.rank());
                 if (dims.empty() && !emptyMeansNone)
                   dims = allDims(x);
                 Expr result = body(widen(x), dims);
                 return cast(keeps ? result : squeeze(result, dims), x.dtype());
               });
  };
  using D = const Dimensions &;
  define("Sum", sum);
  define("Mean", [](Expr x, D dims) {
    return meanOver(byteSize(x.dtype()) < 8 && isInteger(x.dtype()) ? cast(x, DType::Int64) : x,
                    dims);
  });
  define("Prod", [](Expr x, D dims) { return reduce(ScalarOp::Mul, x, dims); });
  define("Max", [](Expr x, D dims) { return extremum(ScalarOp::Max, x, dims); });
  define("Min", [](Expr x, D dims) { return extremum(ScalarOp::Min, x, dims); });
  define("SumSquare", [](Expr x, D dims) { return sum(x * x, dims); });
  define("L1", [](Expr x, D dims) { return sum(abs(x), dims); });
  define("L2", [](Expr x, D dims) { return sqrt(sum(real(x) * real(x), dims)); });
  define("LogSum", [](Expr x, D dims) { return log(sum(real(x), dims)); });
  define("LogSumExp", logSumExp);
}

Expr reversed(Expr x, size_t dim) { return slice(x, dim, x.size(dim) - 1, x.size(dim), -1); }

Expr extremePosition(std::string_view kind, Expr x, int64_t axis, int64_t keeps,
                     int64_t takesLast) {
  size_t dim = existingDim(x, axis);
  Expr found = applyTensorOp(kind, takesLast ? reversed(x, dim) : x, {Index(axis), keeps != 0});
  return takesLast ? x.builder->index(x.size(dim) - 1) - found : found;
}

Expr accumulate(ScalarOp op, Expr x, Expr axis, int64_t exclusive, int64_t backwards) {
  int64_t along = x.assumptions().pin(integerOf(axis));
  size_t dim = existingDim(x, along);
  Expr terms = backwards ? reversed(x, dim) : x;
  if (exclusive) {
    Expr first = expand(x.builder->scalar(identityOf(op, x.dtype())), withSize(x.sizes(), dim, 1));
    terms = slice(concat({first, terms}, dim), dim, 0, x.size(dim));
  }
  Expr totals = applyTensorOp(op == ScalarOp::Add ? "aten::cumsum" : "aten::cumprod", terms,
                              {Index(along), Index(scalarTypeCode(x.dtype()))});
  return backwards ? reversed(totals, dim) : totals;
}

/// Before opset 13, these `flatten` their input to a matrix.
void defineSoftmaxes(OpRegistry &ops) {
  auto define = [&](std::string_view name, Expr (*body)(Expr, int64_t)) {
    ops.define(
        fmt::format("onnx::{}(Tensor input, *, int axis=-1, bool flattens=False) -> Tensor", name),
        [body](Expr x, int64_t axis, bool flattens) {
          if (existingDim(x, axis) + 1 == x.rank() || !flattens)
            return body(x, axis);
          return reshape(body(flatten(x, axis), 1), x.sizes());
        });
  };
  define("Softmax",
         [](Expr x, int64_t axis) { return applyTensorOp("aten::softmax", x, {Index(axis)}); });
  define("LogSoftmax", logSoftmax);
  define("Hardmax", [](Expr x, int64_t axis) {
    if (x.assumptions().equal(product(x.sizes()), 0))
      return x;
    Expr first = extremePosition("aten::argmax", x, axis, /*keeps=*/1, /*takesLast=*/0);
    return cast(equal(first, positions(*x.builder, x.sizes(), existingDim(x, axis))), x.dtype());
  });
}

} // namespace

/// The highest score's own term, a one, is left out of the sum.
Expr logSoftmax(Expr x, int64_t axis) {
  requireFloat(x);
  Dimensions dims{existingDim(x, axis)};
  Expr shifted = widen(x) - reduce(ScalarOp::Max, widen(x), dims);
  Expr isHighest = equal(shifted, 0);
  Expr ties = sum(cast(isHighest, shifted.dtype()), dims) - 1;
  Expr rest = sum(where(isHighest, 0, exp(shifted)), dims) + ties;
  return cast(shifted - map(ScalarOp::Log1p, {rest}), x.dtype());
}

void defineReductionOps(OpRegistry &ops) {
  defineTotals(ops);
  defineSoftmaxes(ops);
  for (bool highest : {false, true})
    ops.define(fmt::format("onnx::Arg{}(Tensor data, *, int axis=0, int keepdims=1, "
                           "int select_last_index=0) -> Tensor",
                           highest ? "Max" : "Min"),
               [highest](Expr x, int64_t axis, int64_t keeps, int64_t takesLast) {
                 return extremePosition(highest ? "aten::argmax" : "aten::argmin", x, axis, keeps,
                                        takesLast);
               });
  for (ScalarOp op : {ScalarOp::Add, ScalarOp::Mul})
    ops.define(fmt::format("onnx::Cum{}(Tensor x, Tensor axis, *, int exclusive=0, int reverse=0) "
                           "-> Tensor",
                           op == ScalarOp::Add ? "Sum" : "Prod"),
               [op](Expr x, Expr axis, int64_t exclusive, int64_t backwards) {
                 return accumulate(op, x, axis, exclusive, backwards);
               });
  ops.define("onnx::LogCumSumExp(Tensor X, *, int axis=0) -> Tensor", [](Expr x, int64_t axis) {
    return applyTensorOp("aten::logcumsumexp", x, {Index(axis)});
  });
}

} // namespace fusejit::onnx
