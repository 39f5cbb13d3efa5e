// Python's math module, bit operations, ranges, and the builtins that combine numbers.

#include "Families.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace fusejit {
namespace {

Abstract pairOf(Abstract a, Abstract b) {
  return Abstract::container(Type::Kind::Tuple, {std::move(a), std::move(b)});
}

void defineFunctions(OpRegistry &ops) {
  using std::numbers::pi;
  using Unary = double (*)(double);
  for (auto [name, function] : std::initializer_list<std::pair<const char *, Unary>>{
           {"acos", std::acos},
           {"acosh", std::acosh},
           {"asin", std::asin},
           {"asinh", std::asinh},
           {"atan", std::atan},
           {"atanh", std::atanh},
           {"cos", std::cos},
           {"cosh", std::cosh},
           {"erf", std::erf},
           {"erfc", std::erfc},
           {"exp", std::exp},
           {"expm1", std::expm1},
           {"fabs", std::fabs},
           {"gamma", std::tgamma},
           {"log", std::log},
           {"log10", std::log10},
           {"log1p", std::log1p},
           {"round", std::nearbyint},
           {"sin", std::sin},
           {"sinh", std::sinh},
           {"tan", std::tan},
           {"tanh", std::tanh},
           {"degrees", [](double a) { return a * (180 / pi); }},
           {"radians", [](double a) { return a * (pi / 180); }}})
    ops.define(fmt::format("aten::{}(float a) -> float", name), function);
  using Binary = double (*)(double, double);
  for (auto [name, function] : std::initializer_list<std::pair<const char *, Binary>>{
           {"atan2", std::atan2},
           {"copysign", std::copysign},
           {"fmod", std::fmod},
           {"log", [](double a, double base) { return std::log(a) / std::log(base); }}})
    ops.define(fmt::format("aten::{}(float a, float b) -> float", name), function);
  for (const char *name : {"floor", "ceil"})
    ops.define(fmt::format("aten::{}(int a) -> int", name), [](const Index &a) { return a; });
  ops.define("aten::floor(float a) -> int", [](double a) { return truncate(std::floor(a)); });
  ops.define("aten::ceil(float a) -> int", [](double a) { return truncate(std::ceil(a)); });
  ops.define("aten::isnan(float a) -> bool", [](double a) { return std::isnan(a); });
  ops.define("aten::isinf(float a) -> bool", [](double a) { return std::isinf(a); });
  ops.define("aten::isfinite(float a) -> bool", [](double a) { return std::isfinite(a); });
}

void defineBits(OpRegistry &ops) {
  auto define = [&](std::string_view name, int64_t (*body)(int64_t, int64_t)) {
    ops.define(fmt::format("aten::{}(int a, int b) -> int", name),
               [body](int64_t a, int64_t b) { return Index(body(a, b)); });
  };
  define("__and__", [](int64_t a, int64_t b) { return a & b; });
  define("__or__", [](int64_t a, int64_t b) { return a | b; });
  define("__xor__", [](int64_t a, int64_t b) { return a ^ b; });
  // TorchScript shifts as the CPU does, by the count's low bits.
  define("__lshift__", [](int64_t a, int64_t b) { return a << (b & 63); });
  define("__rshift__", [](int64_t a, int64_t b) { return a >> (b & 63); });
  ops.define("aten::__xor__(bool a, bool b) -> bool", [](bool a, bool b) { return a != b; });
}

void defineBuiltins(OpRegistry &ops) {
  using I = const Index &;
  ops.define("prim::abs(int a) -> int", [](I a) { return max(a, -a); });
  ops.define("prim::abs(float a) -> float", [](double a) { return std::abs(a); });
  ops.define("prim::abs(Tensor a) -> Tensor", [](Builder &builder, const Abstract &a) {
    return applyOp(builder, "aten::abs", {a});
  });
  ops.define("prim::min(float a, float b) -> float",
             [](double a, double b) { return a < b ? a : b; });
  ops.define("prim::max(float a, float b) -> float",
             [](double a, double b) { return a > b ? a : b; });
  ops.define("aten::gcd(int a, int b) -> int", [](Builder &builder, I a, I b) {
    Assumptions &known = builder.assumptions;
    return Index(std::gcd(known.pin(max(a, -a)), known.pin(max(b, -b))));
  });
  ops.define("aten::divmod(int x, int y) -> (int, int)", [](Builder &builder, I x, I y) {
    Index quotient = floorDivide(builder.assumptions, x, y);
    return pairOf(quotient, x - quotient * y);
  });
  ops.define("aten::divmod(float x, float y) -> (float, float)", [](double x, double y) {
    if (y == 0)
      fail("ZeroDivisionError: float divmod()");
    double quotient = std::floor(x / y);
    return pairOf(quotient, x - quotient * y);
  });
  ops.define(
      "aten::__range_length(int lo, int hi, int step) -> int", [](I low, I high, int64_t step) {
        if (step == 0)
          fail("range() arg 3 must not be zero");
        return max(0, step > 0 ? ceilDiv(high - low, step) : ceilDiv(low - high, -Index(step)));
      });
  ops.define("aten::__derive_index(int index, int start, int step) -> int",
             [](I index, I start, I step) { return start + index * step; });
}

} // namespace

void defineMathOps(OpRegistry &ops) {
  defineFunctions(ops);
  defineBits(ops);
  defineBuiltins(ops);
}

} // namespace fusejit
