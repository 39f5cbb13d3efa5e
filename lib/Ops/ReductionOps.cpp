#include "Families.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fusejit {
namespace {

using MaybeDims = std::optional<std::vector<int64_t>>;

/// The dimensions that an op reduces, and whether its result keeps them.
class Axes {
public:
  /// No dimensions means all of them.
  explicit Axes(Expr self, const MaybeDims &given = {}, bool keep = false) : keep(keep) {
    dims.resize(self.rank());
    std::ranges::iota(dims, 0);
    if (given && !given->empty())
      dims = wrapDims(*given, self.rank());
    for (size_t dim : dims)
      count = count * self.size(dim);
  }

  Expr over(ScalarOp combiner, Expr x) const { return reduce(combiner, x, dims); }
  Expr mean(Expr x) const { return over(ScalarOp::Add, x) / sizeLiteral(x, count); }
  Expr extremum(ScalarOp combiner, Expr x) const {
    if (x.assumptions().equal(count, 0))
      fail("cannot take the {} over an empty dimension of {}", info(combiner).name, x.describe());
    return over(combiner, widen(x));
  }
  Expr finish(Expr result, DType dtype) const {
    return cast(keep ? result : squeeze(result, dims), dtype);
  }

  std::vector<size_t> dims;
  Index count = 1;

private:
  bool keep;
};

/// Sums and products of integers are int64 unless a dtype is asked for.
DType totalType(Expr self, MaybeDType dtype) {
  return dtype.value_or(isFloat(self.dtype()) ? self.dtype() : DType::Int64);
}

ScalarOp totalCombiner(ScalarOp op, DType dtype) {
  if (dtype != DType::Bool)
    return op;
  return op == ScalarOp::Add ? ScalarOp::Or : ScalarOp::And;
}

Expr total(ScalarOp op, Expr self, const Axes &axes, MaybeDType asked) {
  DType dtype = totalType(self, asked);
  return axes.finish(axes.over(totalCombiner(op, dtype), operandAs(self, dtype)), dtype);
}

Expr mean(Expr self, const Axes &axes, MaybeDType asked) {
  DType dtype = asked.value_or(self.dtype());
  if (!isFloat(dtype))
    fail("the mean of {} needs a floating-point dtype", self.describe());
  // Unlike a sum, a mean does not round its terms to 16 bits.
  return axes.finish(axes.mean(cast(self, computeType(dtype))), dtype);
}

Expr logSumExp(Expr self, const std::vector<int64_t> &dims, bool keep) {
  if (dims.empty() && self.rank() > 0)
    fail("expected at least one dimension to reduce");
  Axes axes(self, dims, keep);
  DType dtype = floatType(self.dtype());
  Expr x = operandAs(self, dtype);
  Expr highest = axes.over(ScalarOp::Max, x);
  Expr shift = where(equal(abs(highest), infinity), 0, highest);
  return axes.finish(log(axes.over(ScalarOp::Add, exp(x - shift))) + shift, dtype);
}

/// Centres first, so that a large mean does not cancel the digits of a small spread.
Expr variance(Expr self, const Axes &axes, double correction, bool root) {
  requireFloat(self);
  Expr centred = widen(self) - axes.mean(widen(self));
  Expr freedom = maximum(0, sizeLiteral(centred, axes.count) - correction);
  Expr result = axes.over(ScalarOp::Add, centred * centred) / freedom;
  return axes.finish(root ? sqrt(result) : result, self.dtype());
}

/// The first row-major position that holds the extremum, where NaN beats every number.
Expr extremePosition(ScalarOp combiner, Expr self, const Axes &axes) {
  Indices sizes(self.rank(), 1);
  for (size_t dim : axes.dims)
    sizes[dim] = self.size(dim);
  Builder &builder = *self.builder;
  Expr position = builder.index(linearize(coordinatesOf(sizes), contiguousStrides(sizes)), sizes);
  Expr x = widen(self);
  Expr found = equal(x, axes.extremum(combiner, self));
  if (isFloat(x.dtype()))
    found = found | isNan(x);
  return axes.finish(axes.over(ScalarOp::Min, where(found, position, builder.index(axes.count))),
                     DType::Int64);
}

Expr vectorNorm(Expr self, double order, const Axes &axes, MaybeDType asked) {
  requireFloat(self);
  DType dtype = asked.value_or(self.dtype());
  if (promoteTypes(self.dtype(), dtype) != dtype)
    fail("the norm of {} cannot be narrowed to {}", self.describe(), toString(dtype));
  if (order < 0 && self.assumptions().equal(axes.count, 0))
    fail("cannot take a norm of negative order over an empty dimension of {}", self.describe());
  Expr x = operandAs(self, dtype);
  if (std::isinf(order))
    return axes.finish(axes.extremum(order > 0 ? ScalarOp::Max : ScalarOp::Min, abs(x)), dtype);
  if (order == 0)
    return axes.finish(axes.over(ScalarOp::Add, cast(notEqual(x, 0), x.dtype())), dtype);
  // Its power could overflow, and PyTorch takes none.
  if (axes.count == 1)
    return axes.finish(axes.over(ScalarOp::Add, abs(x)), dtype);
  Expr sum = axes.over(ScalarOp::Add, power(order == 2 ? x : abs(x), literal(x, order)));
  return axes.finish(power(sum, literal(x, 1 / order)), dtype);
}

void defineTotals(OpRegistry &ops) {
  auto define = [&](std::string_view name, std::string_view dimType, auto body) {
    ops.define(fmt::format("aten::{}(Tensor self, {} dim, bool keepdim=False, *, "
                           "ScalarType? dtype=None) -> Tensor",
                           name, dimType),
               [=](Expr self, const MaybeDims &dims, bool keep, MaybeDType dtype) {
                 return body(self, Axes(self, dims, keep), dtype);
               });
    ops.define(fmt::format("aten::{}(Tensor self, *, ScalarType? dtype=None) -> Tensor", name),
               [=](Expr self, MaybeDType dtype) { return body(self, Axes(self), dtype); });
  };
  // Graphs always hold a list here, and a bare int is the dtype of the second overload.
  define("sum", "int[]?", std::bind_front(total, ScalarOp::Add));
  define("mean", "int[]?", mean);
  define("prod", "int", std::bind_front(total, ScalarOp::Mul));
  ops.define("aten::logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor", logSumExp);
  auto withoutNan = [](Expr x) { return where(isNan(widen(x)), 0, x); };
  constexpr std::string_view along =
      "Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None";
  ops.define(fmt::format("aten::nansum({}) -> Tensor", along),
             [=](Expr self, const MaybeDims &dims, bool keep, MaybeDType dtype) {
               return total(ScalarOp::Add, withoutNan(self), Axes(self, dims, keep), dtype);
             });
  ops.define(fmt::format("aten::nanmean({}) -> Tensor", along),
             [=](Expr self, const MaybeDims &dims, bool keep, MaybeDType asked) {
               requireFloat(self);
               Axes axes(self, dims, keep);
               Expr x = operandAs(self, asked.value_or(self.dtype()));
               Expr count = axes.over(ScalarOp::Add, cast(~isNan(x), x.dtype()));
               return axes.finish(axes.over(ScalarOp::Add, withoutNan(x)) / count,
                                  asked.value_or(self.dtype()));
             });
  ops.define("aten::count_nonzero(Tensor self, int[1]? dim=None) -> Tensor",
             [](Expr self, const MaybeDims &dims) {
               return total(ScalarOp::Add, cast(self, DType::Bool), Axes(self, dims), {});
             });
  for (ScalarOp op : {ScalarOp::Or, ScalarOp::And})
    ops.define(fmt::format("aten::{}(Tensor self, int[1]? dim=None, bool keepdim=False) -> Tensor",
                           op == ScalarOp::Or ? "any" : "all"),
               [op](Expr self, const MaybeDims &dims, bool keep) {
                 Axes axes(self, dims, keep);
                 if (dims && dims->empty())
                   axes.dims.clear();
                 return axes.finish(axes.over(op, cast(self, DType::Bool)),
                                    self.dtype() == DType::UInt8 ? DType::UInt8 : DType::Bool);
               });
}

void defineExtrema(OpRegistry &ops) {
  ops.define("aten::aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor, Tensor)",
             [](Expr self, const MaybeDims &dims, bool keep) {
               Axes axes(self, dims, keep);
               return tupleOf({axes.finish(axes.extremum(ScalarOp::Min, self), self.dtype()),
                               axes.finish(axes.extremum(ScalarOp::Max, self), self.dtype())});
             });
  for (ScalarOp op : {ScalarOp::Min, ScalarOp::Max}) {
    std::string_view name = info(op).name;
    auto value = [op](Expr self, const MaybeDims &dims, bool keep) {
      Axes axes(self, dims, keep);
      return axes.finish(axes.extremum(op, self), self.dtype());
    };
    auto position = [op](Expr self, const MaybeDims &dims, bool keep) {
      return extremePosition(op, self, Axes(self, dims, keep));
    };
    ops.define(
        fmt::format("aten::a{}(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor", name),
        value);
    ops.define(
        fmt::format("aten::arg{}(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", name),
        [=](Expr self, const MaybeDims &dims, bool keep) {
          rejectBool(self.dtype());
          return position(self, dims, keep);
        });
    ops.define(fmt::format("aten::{}(Tensor self) -> Tensor", name),
               [=](Expr self) { return value(self, {}, false); });
    ops.define(fmt::format("aten::{}.dim(Tensor self, int dim, bool keepdim=False) "
                           "-> (Tensor, Tensor)",
                           name),
               [=](Expr self, const MaybeDims &dims, bool keep) {
                 return Abstract::container(Type::Kind::Tuple,
                                            {value(self, dims, keep), position(self, dims, keep)});
               });
  }
}

void defineSpreads(OpRegistry &ops) {
  for (std::string_view name : {"var", "std", "var_mean", "std_mean"}) {
    bool withMean = name.ends_with("mean");
    auto along = [=](Expr self, const MaybeDims &dims, std::optional<double> correction,
                     bool keep) {
      Axes axes(self, dims, keep);
      Expr spread = variance(self, axes, correction.value_or(1), name.starts_with("std"));
      return withMean ? tupleOf({spread, mean(self, axes, {})}) : spread;
    };
    auto define = [&](std::string_view arguments, auto body) {
      ops.define(fmt::format("aten::{}(Tensor self, {}) -> {}", name, arguments,
                             withMean ? "(Tensor, Tensor)" : "Tensor"),
                 body);
    };
    define("bool unbiased=True",
           [=](Expr self, bool unbiased) { return along(self, {}, unbiased, false); });
    define("int[1]? dim, bool unbiased=True, bool keepdim=False", along);
    define("int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False", along);
  }
  auto norm = [](Expr self, std::optional<double> order, const MaybeDims &dims, bool keep,
                 MaybeDType dtype) {
    return vectorNorm(self, order.value_or(2), Axes(self, dims, keep), dtype);
  };
  ops.define("aten::linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, "
             "bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
             norm);
  ops.define("aten::norm(Tensor self, Scalar? p, int[] dim, bool keepdim=False, *, "
             "ScalarType? dtype=None) -> Tensor",
             norm);
  ops.define("aten::norm.all(Tensor self, Scalar? p=2, *, ScalarType? dtype=None) -> Tensor",
             [=](Expr self, std::optional<double> order, MaybeDType dtype) {
               return norm(self, order, {}, false, dtype);
             });
}

} // namespace

void defineReductionOps(OpRegistry &ops) {
  defineTotals(ops);
  defineExtrema(ops);
  defineSpreads(ops);
}

} // namespace fusejit
