#include "fusejit/IR/ScalarOp.h"

#include "Support/Fixtures.h"

#include <cmath>

namespace fusejit {
namespace {

using enum ScalarOp;
using test::failsWith;

int64_t onIntegers(ScalarOp op, DType dtype, std::initializer_list<int64_t> values) {
  std::vector<Scalar> operands;
  for (int64_t value : values)
    operands.push_back(Scalar::fromInt(value, dtype));
  return evaluate(op, operands, isComparison(op) ? DType::Bool : dtype).toInt();
}

double onFloats(ScalarOp op, std::initializer_list<double> values) {
  std::vector<Scalar> operands;
  for (double value : values)
    operands.push_back(Scalar::fromFloat(value, DType::Float32));
  return evaluate(op, operands, isComparison(op) ? DType::Bool : DType::Float32).toFloat();
}

TEST(ScalarOpTest, NamesRoundTrip) {
  for (int number = 0; number <= static_cast<int>(CheckIndex); ++number) {
    auto op = static_cast<ScalarOp>(number);
    EXPECT_EQ(parseScalarOp(info(op).name), op);
  }
  EXPECT_EQ(parseScalarOp("shr"), ShiftRight);
  EXPECT_EQ(parseScalarOp("matmul"), std::nullopt);
}

TEST(ScalarOpTest, DomainsLimitDTypes) {
  EXPECT_TRUE(accepts(Select, DType::Float16));
  EXPECT_FALSE(accepts(Add, DType::BFloat16));
  EXPECT_FALSE(accepts(Add, DType::Bool));
  EXPECT_TRUE(accepts(Max, DType::Bool));
  EXPECT_FALSE(accepts(Exp, DType::Int32));
  EXPECT_FALSE(accepts(Xor, DType::Float32));
}

TEST(ScalarOpTest, IntegersWrap) {
  EXPECT_EQ(onIntegers(Add, DType::Int8, {127, 1}), -128);
  EXPECT_EQ(onIntegers(Sub, DType::UInt8, {0, 1}), 255);
  EXPECT_EQ(onIntegers(Mul, DType::Int64, {INT64_MAX, 2}), -2);
  EXPECT_EQ(onIntegers(Abs, DType::Int64, {INT64_MIN}), INT64_MIN);
  EXPECT_EQ(onIntegers(Div, DType::Int64, {INT64_MIN, -1}), INT64_MIN);
  EXPECT_EQ(onIntegers(Rem, DType::Int64, {INT64_MIN, -1}), 0);
}

TEST(ScalarOpTest, DivisionTruncates) {
  EXPECT_EQ(onIntegers(Div, DType::Int32, {-7, 2}), -3);
  EXPECT_EQ(onIntegers(Rem, DType::Int32, {-7, 2}), -1);
  EXPECT_EQ(onFloats(Rem, {-7.5, 2}), -1.5);
}

TEST(ScalarOpTest, BitsFollowTheDType) {
  EXPECT_EQ(onIntegers(Not, DType::Bool, {1}), 0);
  EXPECT_EQ(onIntegers(Not, DType::UInt8, {1}), 254);
  EXPECT_EQ(onIntegers(ShiftRight, DType::Int8, {-128, 7}), -1);
  EXPECT_EQ(onIntegers(ShiftRight, DType::UInt8, {128, 7}), 1);
  EXPECT_EQ(onIntegers(ShiftLeft, DType::Int8, {3, 7}), -128);
  EXPECT_EQ(onIntegers(Lt, DType::Int64, {INT64_MAX - 1, INT64_MAX}), 1);
  Scalar one = Scalar::fromFloat(1, DType::Float32);
  EXPECT_EQ(evaluate(Bitcast, {&one, 1}, DType::Int32).toInt(), 0x3F800000);
}

TEST(ScalarOpTest, NanWinsExtremaAndFailsComparisons) {
  for (ScalarOp op : {Min, Max}) {
    EXPECT_TRUE(std::isnan(onFloats(op, {NAN, 1})));
    EXPECT_TRUE(std::isnan(onFloats(op, {1, NAN})));
  }
  for (ScalarOp op : {Eq, Ne, Lt, Le})
    EXPECT_EQ(onFloats(op, {NAN, NAN}), op == Ne);
}

TEST(ScalarOpTest, FloatsRoundOnceAndToEven) {
  EXPECT_EQ(onFloats(Round, {2.5}), 2);
  EXPECT_EQ(onFloats(Round, {3.5}), 4);
  EXPECT_TRUE(std::signbit(onFloats(Round, {-0.25})));
  EXPECT_EQ(onFloats(Add, {1, 0x1p-24}), 1);
  EXPECT_EQ(onFloats(Fma, {1 + 0x1p-13, 1 - 0x1p-13, -1}), -0x1p-26);
  EXPECT_EQ(onFloats(Ldexp, {1, -149}), 0x1p-149);
}

TEST(ScalarOpTest, OnlyIndicesAndIntegerDivisorsFail) {
  for (ScalarOp op : {Div, Rem}) {
    EXPECT_TRUE(canFail(op, DType::Int32));
    EXPECT_FALSE(canFail(op, DType::Float32));
    EXPECT_THAT([&] { onIntegers(op, DType::Int32, {1, 0}); }, failsWith("division by zero"));
  }
  auto check = [](int64_t index) { return onIntegers(CheckIndex, DType::Int64, {index, -4, 4}); };
  EXPECT_EQ(check(-4), -4);
  EXPECT_EQ(check(3), 3);
  EXPECT_THAT([&] { check(4); }, failsWith("index 4 is out of range for a dimension of size 4"));
  EXPECT_THAT([&] { check(-5); }, failsWith("index -5 is out of range"));
}

TEST(ScalarOpTest, IdentitiesLeaveEveryValueAlone) {
  for (ScalarOp op : {Add, Mul, Min, Max, And, Or})
    for (DType dtype : test::allDTypes) {
      if (!accepts(op, dtype))
        continue;
      int64_t highest = INT64_MAX >> (64 - 8 * byteSize(dtype));
      for (int64_t number : {-highest - 1, int64_t{-1}, int64_t{0}, highest}) {
        Scalar value = Scalar::fromInt(number, dtype);
        EXPECT_EQ(evaluate(op, std::array{identityOf(op, dtype), value}, dtype), value)
            << info(op).name << " of " << toString(dtype) << " " << number;
      }
    }
}

} // namespace
} // namespace fusejit
