#include "OpsFixture.h"
#include "fusejit/Ops/Arithmetic.h"
#include "fusejit/Ops/Views.h"

namespace fusejit {
namespace {

using BuilderTest = OpsFixture;

TEST_F(BuilderTest, SizesThatAreSpelledAlikeNeedNoGuard) {
  EXPECT_EQ((input({four, 3}) + input({four, 1})).sizes(), (Indices{four, 3}));
  EXPECT_TRUE(assumptions.guards().empty());
}

TEST_F(BuilderTest, GuardsThatSymbolsStayEqual) {
  EXPECT_EQ((input({four}) + input({alsoFour})).sizes(), Indices{four});
  EXPECT_TRUE(admits({9, 9, 5}));
  EXPECT_FALSE(admits({9, 1, 1}));
}

TEST_F(BuilderTest, GuardsThatABroadcastSymbolStaysOne) {
  EXPECT_EQ((input({one}) + input({four})).sizes(), Indices{four});
  EXPECT_TRUE(admits({9, 4, 1}));
  EXPECT_FALSE(admits({4, 4, 4}));
}

TEST_F(BuilderTest, GuardsTheDepthOfAProduct) {
  EXPECT_EQ(matmul(input({2, four}), input({alsoFour, 3})).sizes(), (Indices{2, 3}));
  EXPECT_TRUE(admits({7, 7, 1}));
  EXPECT_FALSE(admits({7, 8, 1}));
}

TEST_F(BuilderTest, GuardsThatJoinedPiecesAreNotEmpty) {
  EXPECT_EQ(concat({input({four}), input({0}), input({2})}, 0).sizes(), Indices{four + 2});
  EXPECT_TRUE(admits({1, 4, 1}));
  EXPECT_FALSE(admits({0, 4, 1}));
}

TEST_F(BuilderTest, ErrorsShowTheSizesOfTheCall) {
  EXPECT_THAT([&] { input({four}) + input({3}); },
              failsWith("broadcast float32[4] with float32[3]"));
  EXPECT_THAT([&] { matmul(input({2, four}), input({3, 2})); }, failsWith("float32[2, 4] by"));
  EXPECT_THAT([&] { concat({input({2, four}), input({2, 3})}, 0); }, failsWith("cannot join"));
  EXPECT_THAT([&] { expand(input({four}), {3}); }, failsWith("cannot expand float32[4] to [3]"));
}

TEST_F(BuilderTest, RefusesTooManyDimensionsAndWrongDTypes) {
  EXPECT_THAT([&] { unsqueeze(input(Indices(maxRank, 2)), 0); }, failsWith("the limit is"));
  EXPECT_THAT([&] { ~input({2}); }, failsWith("not defined for float32"));
}

TEST_F(BuilderTest, ArithmeticOnSizesStaysAnExpression) {
  EXPECT_EQ(indexOf(builder.index(four) * 3 + builder.index(one)), four * 3 + one);
}

} // namespace
} // namespace fusejit
