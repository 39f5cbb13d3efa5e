#include "fusejit/Support/Datum.h"

#include "Support/Fixtures.h"

#include <cmath>

namespace fusejit::test {
namespace {

TEST(Datum, NumbersAreIdenticalByKindAndBits) {
  EXPECT_TRUE(identical(std::nan(""), std::nan("")));
  EXPECT_FALSE(identical(0.0, -0.0));
  EXPECT_FALSE(identical(int64_t{1}, 1.0));
  EXPECT_FALSE(identical(int64_t{1}, true));
}

TEST(Datum, OnlyZeroDimensionalTensorsAreIdenticalByValue) {
  EXPECT_TRUE(identical(iota(DType::Int32, {}), iota(DType::Int32, {})));
  EXPECT_FALSE(identical(iota(DType::Int32, {}), iota(DType::Int64, {})));
  Tensor square = iota(DType::Int32, {2, 2});
  EXPECT_TRUE(identical(square, square));
  EXPECT_FALSE(identical(square, iota(DType::Int32, {2, 2})));
  EXPECT_FALSE(identical(square, restride(square, {2, 2}, {1, 2})));
}

TEST(Datum, ContainersAreIdenticalByTheirItems) {
  std::vector<Datum> items{None(), std::string("cpu")};
  EXPECT_TRUE(identical(List{items}, List{items}));
  EXPECT_FALSE(identical(List{items}, Tuple{items}));
  EXPECT_FALSE(identical(Tuple{items}, Tuple{{None()}}));
  EXPECT_TRUE(identical(Dict{items, items}, Dict{items, items}));
  EXPECT_FALSE(identical(Dict{items, items}, Dict{items, {None(), None()}}));
}

TEST(Datum, DescribesItself) {
  EXPECT_EQ(describe(Datum(iota(DType::Float32, {2, 3}))), "float32[2, 3]");
  EXPECT_EQ(describe(Datum(int64_t{3})), "int");
  EXPECT_EQ(describe(Datum(List())), "list");
  EXPECT_EQ(describe(Datum()), "None");
}

} // namespace
} // namespace fusejit::test
