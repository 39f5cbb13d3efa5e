#include "fusejit/Ops/Arithmetic.h"

#include "OpsFixture.h"

namespace fusejit {
namespace {

using enum DType;
using ArithmeticTest = OpsFixture;

TEST_F(ArithmeticTest, PromotesToATypeThatHoldsBoth) {
  for (auto [a, b, expected] : {std::array{Bool, UInt8, UInt8},
                                {UInt8, Int8, Int16},
                                {UInt8, Int32, Int32},
                                {Int64, Float16, Float16},
                                {Float16, BFloat16, Float32},
                                {BFloat16, Float64, Float64}}) {
    EXPECT_EQ(promoteTypes(a, b), expected);
    EXPECT_EQ(promoteTypes(b, a), expected);
  }
}

TEST_F(ArithmeticTest, ScalarsCountOnlyInAHigherCategory) {
  Expr number = builder.scalar(Scalar::fromFloat(0.5));
  number.isNumber = true;
  EXPECT_EQ(resultType(pair(input(Float16, {2}), input(Float64, {}))), Float16);
  EXPECT_EQ(resultType(pair(input(Int8, {2}), input(Float64, {}))), Float64);
  EXPECT_EQ(resultType(pair(input(Int8, {2}), number)), Float32);
  EXPECT_EQ(resultType(pair(input(Float16, {}), number)), Float16);
}

TEST_F(ArithmeticTest, KnowsTheLargestValues) {
  EXPECT_EQ(largestOf(UInt8), 255);
  EXPECT_EQ(largestOf(Float16), 65504);
  EXPECT_EQ(largestOf(Float64), std::numeric_limits<double>::max());
}

TEST_F(ArithmeticTest, CheckedCastRefusesOverflow) {
  EXPECT_EQ(scalarOf(checkedCast(builder.index(-1), UInt8).value)->toInt(), 255);
  EXPECT_THAT([&] { checkedCast(builder.index(128), Int8); }, failsWith("overflow"));
  EXPECT_THAT([&] { checkedCast(builder.index(four * 32), Int8); }, failsWith("overflow"));
}

TEST_F(ArithmeticTest, CheckedCastGuardsTheRangeOfASymbol) {
  checkedCast(builder.index(four), Int8);
  EXPECT_TRUE(admits({127, 4, 1}));
  EXPECT_FALSE(admits({128, 4, 1}));
}

} // namespace
} // namespace fusejit
