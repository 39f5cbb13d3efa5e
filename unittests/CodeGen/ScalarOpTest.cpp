// Each operation on each dtype, compiled, against the evaluator.

#include "Compiled.h"

#include "fusejit/IR/Evaluator.h"
#include "fusejit/Ops/Builder.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace fusejit::testing {
namespace {

using enum ScalarOp;

constexpr double infinity = std::numeric_limits<double>::infinity();

std::vector<Scalar> edgeValues(DType dtype) {
  std::vector<Scalar> values;
  for (double magnitude :
       {0.0,  1e-45,  1e-39,    1e-9,  0.5,   1.0,      1.5,         2.5,     3.0,
        7.0,  88.5,   127.0,    128.0, 255.0, 257.0,    65504.0,     65520.0, 0x1p31,
        1e15, 0x1p63, 0x1.8p63, 3e38,  1e308, infinity, std::nan("")})
    for (double sign : {1.0, -1.0})
      values.push_back(Scalar::fromFloat(sign * magnitude, dtype));
  values.push_back(identityOf(Min, dtype));
  return values;
}

/// In units of the last place of `expected`.
double distance(const Scalar &actual, double expected) {
  bool single = actual.dtype() == DType::Float32;
  double rounded = Scalar::fromFloat(expected, actual.dtype()).toFloat();
  if (!std::isfinite(rounded) || expected == 0 || !std::isfinite(actual.toFloat()))
    return Scalar::fromFloat(expected, actual.dtype()) == actual ||
                   (std::isnan(expected) && std::isnan(actual.toFloat()))
               ? 0
               : infinity;
  int exponent = std::max(std::ilogb(expected), single ? -126 : -1022);
  return std::ldexp(std::abs(actual.toFloat() - expected), (single ? 23 : 52) - exponent);
}

/// Applies each of `maps`, an operation and its result's dtype, to as many inputs as it takes.
std::vector<Tensor> runMaps(const Target &target, std::span<const Tensor> inputs,
                            std::span<const std::pair<ScalarOp, DType>> maps,
                            std::vector<Tensor> *expected) {
  Graph graph;
  Assumptions assumptions;
  Builder builder(graph.block().returnNode(), assumptions);
  std::vector<Expr> operands;
  for (const Tensor &input : inputs)
    operands.push_back({&builder, graph.block().addInput(Type::of(input))});
  for (auto [op, result] : maps)
    graph.block().addOutput(builder
                                .create(kindOf(op), std::span(operands).first(info(op).arity),
                                        result, operands[0].sizes())
                                .value);
  if (expected)
    *expected = evaluate(graph, inputs);
  return Compiled(graph, target, assumptions).run(inputs);
}

void checkEveryOp(const Target &target, DType dtype) {
  std::vector<Scalar> values = edgeValues(dtype);
  auto count = std::ssize(values);
  std::vector inputs{guardedTensor(dtype, {count * count}), guardedTensor(dtype, {count * count})};
  for (int64_t i = 0; i < count * count; ++i) {
    inputs[0].set(i, values[i / count]);
    // Division by zero is an error, with tests of its own.
    inputs[1].set(i, isInteger(dtype) && values[i % count].toInt() == 0 ? values.back()
                                                                        : values[i % count]);
  }
  std::vector<std::pair<ScalarOp, DType>> maps;
  for (int to = 0; to <= static_cast<int>(DType::Float64); ++to)
    maps.emplace_back(Cast, static_cast<DType>(to));
  for (ScalarOp op : {Neg,   Abs,  Not, Floor,   Ceil, Round, Trunc, Sqrt, Exp, Expm1, Log,
                      Log1p, Tanh, Erf, Sigmoid, Sin,  Cos,   Add,   Sub,  Mul, Div,   Rem,
                      Pow,   Min,  Max, And,     Or,   Xor,   Eq,    Ne,   Lt,  Le})
    if (accepts(op, dtype))
      maps.emplace_back(op, isComparison(op) ? DType::Bool : dtype);
  std::vector<Tensor> expected;
  std::vector<Tensor> actual = runMaps(target, inputs, maps, &expected);
  for (size_t output = 0; output < maps.size(); ++output) {
    auto [op, result] = maps[output];
    bool approximate = (op >= Exp && op <= Cos) || op == Pow;
    for (int64_t i = 0; i < count * count; ++i) {
      Scalar got = actual[output].at(i);
      Scalar want = expected[output].at(i);
      if (isFloat(result) ? distance(got, want.toFloat()) <= (approximate ? 4 : 0) : got == want)
        continue;
      ADD_FAILURE() << fmt::format("{} {}({}, {}) to {} on {} is {}, not {}", toString(dtype),
                                   info(op).name, inputs[0].at(i).toFloat(),
                                   inputs[1].at(i).toFloat(), toString(result), target.name,
                                   got.toFloat(), want.toFloat());
      break;
    }
  }
}

TEST(CompiledScalarOps, MatchTheEvaluatorOnEdgeValues) {
  for (const Target &target : hostTargets())
    for (int dtype = 0; dtype <= static_cast<int>(DType::Float64); ++dtype)
      checkEveryOp(target, static_cast<DType>(dtype));
}

TEST(CompiledScalarOps, ANarrowedTailOfOneElementStaysInsideItsTensor) {
  constexpr int64_t count = 65;
  for (const Target &target : hostTargets())
    for (DType from : {DType::Int16, DType::Int32, DType::Int64, DType::Float32}) {
      Tensor input = guardedTensor(from, {count});
      for (int64_t i = 0; i < count; ++i)
        input.set(i, Scalar::fromInt(i).cast(from));
      for (DType to : {DType::Int8, DType::Int16, DType::Int32, DType::BFloat16}) {
        std::pair map(Cast, to);
        EXPECT_EQ(runMaps(target, {&input, 1}, {&map, 1}, nullptr)[0].at(count - 1).toFloat(),
                  count - 1);
      }
    }
}

TEST(CompiledScalarOps, InlinedFunctionsKeepTheirErrorBound) {
  constexpr int64_t stride = 4093;
  Tensor input = guardedTensor(DType::Float32, {(1LL << 32) / stride});
  for (int64_t i = 0; i < input.numel(); ++i)
    input.as<uint32_t>()[i] = static_cast<uint32_t>(i * stride);
  for (const Target &target : hostTargets())
    for (ScalarOp op : {Exp, Expm1, Log, Log1p, Tanh, Erf, Sigmoid}) {
      std::pair map(op, DType::Float32);
      Tensor output = runMaps(target, {&input, 1}, {&map, 1}, nullptr)[0];
      double worst = 0;
      for (int64_t i = 0; i < input.numel(); ++i) {
        Scalar x = input.at(i).cast(DType::Float64);
        worst = std::max(worst,
                         distance(output.at(i), evaluate(op, {&x, 1}, DType::Float64).toFloat()));
      }
      RecordProperty(fmt::format("{}_{}", info(op).name, target.name),
                     fmt::format("{:.2f}", worst));
      EXPECT_LE(worst, 4) << info(op).name << " on " << target.name;
    }
}

} // namespace
} // namespace fusejit::testing
