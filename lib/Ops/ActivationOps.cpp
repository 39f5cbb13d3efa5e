#include "Families.h"

#include <numbers>

namespace fusejit {
namespace {

/// Applies `body` in the type that a floating-point tensor is computed in.
Expr activate(Expr self, const std::function<Expr(Expr)> &body) {
  requireFloat(self);
  return cast(body(widen(self)), self.dtype());
}

Expr clampTo(Expr x, double low, double high) { return minimum(high, maximum(low, x)); }

Expr hardtanh(Expr self, Expr low, Expr high) {
  auto limit = [&](Expr given) {
    if (!isInteger(self.dtype()))
      return checkedCast(given, self.dtype());
    // The limits of an integer tensor are truncated, where those of clamp would promote it.
    Expr whole = checkedCast(given, DType::Int64);
    whole.isNumber = true;
    return whole;
  };
  return clamp(self, limit(low), limit(high));
}

Expr glu(Expr self, int64_t dim) {
  size_t at = existingDim(self, dim);
  Index half = floorDiv(self.size(at), 2);
  if (!self.assumptions().equal(half * 2, self.size(at)))
    fail("dimension {} of {} cannot be halved", dim, self.describe());
  return activate(self, [&](Expr x) {
    return slice(x, at, 0, half) * map(ScalarOp::Sigmoid, {slice(x, at, half, half)});
  });
}

Expr logOnePlusExp(Expr x) { return map(ScalarOp::Log1p, {exp(x)}); }

Expr gelu(Expr x, const std::string &approximate) {
  using std::numbers::sqrt2;
  if (approximate == "none")
    return x * 0.5 * (1 + map(ScalarOp::Erf, {x * (1 / sqrt2)}));
  if (approximate != "tanh")
    fail("the approximation '{}' is neither 'none' nor 'tanh'", approximate);
  Expr cubic = fma(x * x * x, literal(x, 0.044715), x);
  return x * 0.5 * (1 + tanh(cubic * (sqrt2 * std::numbers::inv_sqrtpi)));
}

Expr elu(Expr self, double alpha, double scale, double inputScale) {
  return activate(self, [&](Expr x) {
    return where(x > 0, x * scale, map(ScalarOp::Expm1, {x * inputScale}) * (alpha * scale));
  });
}

Expr leakyRelu(Expr self, Expr slope) {
  return activate(self, [&](Expr x) { return where(x > 0, x, x * cast(slope, x.dtype())); });
}

/// There is one slope, or one for each channel.
Expr prelu(Expr self, Expr weight) {
  Index count = product(weight.sizes());
  bool isShared = self.assumptions().equal(count, 1);
  if (weight.dtype() != self.dtype() || weight.rank() > 1 ||
      !(isShared || (self.rank() > 1 && self.assumptions().equal(count, self.size(1)))))
    fail("{} has no slopes for the channels of {}", weight.describe(), self.describe());
  return leakyRelu(
      self,
      reshape(weight, isShared ? Indices() : withSize(Indices(self.rank() - 1, 1), 0, count)));
}

void defineRectifiers(OpRegistry &ops) {
  ops.define("aten::leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor", leakyRelu);
  ops.define("aten::prelu(Tensor self, Tensor weight) -> Tensor", prelu);
  ops.define("aten::_prelu_kernel(Tensor self, Tensor weight) -> Tensor", leakyRelu);
  ops.define("aten::rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.3333333333333333, "
             "bool training=False, Any generator=None) -> Tensor",
             [](Expr self, double lower, double upper, bool training) {
               requireInference(training);
               if (lower > upper)
                 fail("the lower slope exceeds the upper one");
               return leakyRelu(self, self.builder->scalar(Scalar::fromFloat((lower + upper) / 2)));
             });
  ops.define(
      "aten::elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor",
      elu);
  ops.define("aten::selu(Tensor self) -> Tensor",
             [](Expr self) { return elu(self, 1.6732632423543772, 1.0507009873554805, 1); });
  ops.define("aten::celu(Tensor self, Scalar alpha=1.0) -> Tensor", [](Expr self, double alpha) {
    if (alpha == 0)
      fail("alpha must not be zero");
    return elu(self, alpha, 1, 1 / alpha);
  });
  ops.define("aten::threshold(Tensor self, Scalar threshold, Scalar value) -> Tensor",
             [](Expr self, Expr threshold, Expr value) {
               rejectBool(self.dtype());
               Expr x = widen(self);
               return where(x <= checkedCast(threshold, x.dtype()),
                            checkedCast(value, self.dtype()), self);
             });
  for (bool soft : {false, true})
    ops.define(fmt::format("aten::{}shrink(Tensor self, Scalar lambd=0.5) -> Tensor",
                           soft ? "soft" : "hard"),
               [soft](Expr self, double limit) {
                 if (soft && limit < 0)
                   fail("lambd must not be negative");
                 return activate(self, [&](Expr x) {
                   Expr edge = widen(literal(self, limit));
                   return where(abs(x) <= edge, 0, soft ? where(x > 0, x - edge, x + edge) : x);
                 });
               });
}

} // namespace

void defineActivationOps(OpRegistry &ops) {
  auto define = [&](std::string_view name, Expr (*body)(Expr)) {
    ops.define(fmt::format("aten::{}(Tensor self) -> Tensor", name),
               [body](Expr self) { return activate(self, body); });
  };
  define("silu", [](Expr x) { return x / (1 + exp(-x)); });
  define("mish", [](Expr x) { return x * tanh(logOnePlusExp(x)); });
  define("hardsigmoid", [](Expr x) { return clampTo(x + 3, 0, 6) / 6; });
  define("hardswish", [](Expr x) { return x * clampTo(x + 3, 0, 6) / 6; });
  define("log_sigmoid", [](Expr x) { return minimum(0, x) - logOnePlusExp(-abs(x)); });

  ops.define("aten::relu(Tensor self) -> Tensor", [](Expr self) {
    rejectBool(self.dtype());
    return clamp(self, literal(self, 0), std::nullopt);
  });
  ops.define("aten::relu6(Tensor self) -> Tensor",
             [](Expr self) { return clamp(self, literal(self, 0), literal(self, 6)); });
  ops.define("aten::hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor",
             hardtanh);
  ops.define("aten::glu(Tensor self, int dim=-1) -> Tensor", glu);
  ops.define("aten::gelu(Tensor self, *, str approximate='none') -> Tensor",
             [](Expr self, const std::string &approximate) {
               return activate(self, [&](Expr x) { return gelu(x, approximate); });
             });
  defineRectifiers(ops);
  ops.define("aten::softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor",
             [](Expr self, double beta, double threshold) {
               return activate(self, [&](Expr x) {
                 return where(x * beta > threshold, x, logOnePlusExp(x * beta) / beta);
               });
             });
  for (const char *name : {"dropout", "feature_dropout", "alpha_dropout"})
    for (const char *first : {"input", "self"}) // The in-place forms have the second name.
      ops.define(
          fmt::format("aten::{}(Tensor(a) {}, float p, bool train) -> Tensor(self)", name, first),
          [](Expr input, double p, bool train) {
            if (!(p >= 0 && p <= 1))
              fail("the probability {} is not between 0 and 1", p);
            requireInference(train && p != 0);
            return input;
          });
  ops.define("aten::native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)",
             [](Expr input, double p, std::optional<bool> train) {
               requireInference(train.value_or(true) && p != 0);
               Expr kept = input.builder->scalar(Scalar::fromInt(1, DType::Bool));
               return tupleOf({input, expand(kept, input.sizes())});
             });
}

} // namespace fusejit
