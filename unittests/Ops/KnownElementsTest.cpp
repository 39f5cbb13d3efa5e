#include "OpsFixture.h"
#include "fusejit/Ops/Arithmetic.h"
#include "fusejit/Ops/NeedsRuntime.h"
#include "fusejit/Ops/Views.h"

namespace fusejit {
namespace {

using KnownElementsTest = OpsFixture;

TEST_F(KnownElementsTest, SizesStaySymbolicThroughArithmetic) {
  Expr shape = vectorOf(builder, {four, 6, one});
  EXPECT_EQ(integersOf(where(equal(shape, -1), 1, shape * 4 / 2)),
            (Indices{four * 2, 12, one * 2}));
  EXPECT_EQ(integersOf(reduce(ScalarOp::Mul, shape, {0})), Indices{four * one * 6});
  EXPECT_TRUE(assumptions.guards().empty());
}

TEST_F(KnownElementsTest, FloatsAreSymbolicWhileTheyAreExact) {
  Expr size = cast(builder.index(four), DType::Float32);
  Expr scaled = cast(map(ScalarOp::Ceil, {size * 1.5}), DType::Int64);
  EXPECT_EQ(integersOf(scaled), Indices{ceilDiv(four * 3, 2)});
  EXPECT_TRUE(admits({1000, 4, 1}));
  EXPECT_FALSE(admits({1 << 24, 4, 1}));
}

TEST_F(KnownElementsTest, OnlyAnOpByItselfPinsASymbol) {
  Expr root = sqrt(cast(builder.index(four), DType::Float32));
  EXPECT_EQ(loneElementOf(root).toFloat(), 2);
  EXPECT_FALSE(admits({5, 4, 1}));
  builder.mayDefer = true;
  EXPECT_THROW(loneElementOf(root), NeedsRuntime);
}

TEST_F(KnownElementsTest, NarrowIntegersWrap) {
  EXPECT_EQ(integersOf(cast(builder.index(four * 50), DType::Int8)), Indices{-56});
}

TEST_F(KnownElementsTest, NamesTheArgumentThatItNeeds) {
  input({3});
  Expr shape = concat({vectorOf(builder, {four}), input(DType::Int64, {2})}, 0);
  EXPECT_EQ(integersOf(slice(shape, 0, 0, 1)), Indices{four});
  EXPECT_THAT([&] { integersOf(shape); },
              testing::Throws<NeedsRuntime>(testing::Field(&NeedsRuntime::tensor, 1)));
}

TEST_F(KnownElementsTest, FoldingRecordsNoGuard) {
  Expr shape = vectorOf(builder, {four, 6});
  EXPECT_EQ(indexOf(foldIntegers(squeeze(slice(shape, 0, 0, 1), {0}))), four);
  Expr limited = minimum(shape, 5);
  EXPECT_EQ(foldIntegers(limited).value, limited.value);
  EXPECT_TRUE(assumptions.guards().empty());
}

} // namespace
} // namespace fusejit
