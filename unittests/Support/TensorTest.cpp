#include "Support/Fixtures.h"

namespace fusejit::test {
namespace {

using testing::ElementsAre;

TEST(Dims, RefusesTooManyDimensions) {
  EXPECT_THAT([] { Dims::zeros(maxRank + 1); }, failsWith("13 dimensions"));
  EXPECT_THAT([] { Dims::zeros(maxRank).append(1); }, failsWith("13 dimensions"));
  EXPECT_THAT([] { return Dims(std::vector<int64_t>(maxRank + 1)); }, failsWith("13 dimensions"));
}

TEST(Dims, ComparesRankAndItems) {
  EXPECT_EQ(Dims({2, 3}), Dims({2, 3}));
  EXPECT_NE(Dims({2, 3}), Dims({2, 4}));
  EXPECT_NE(Dims({2, 0}), Dims({2}));
}

TEST(Tensor, EmptyIsAlignedAndContiguous) {
  for (int64_t size = 0; size < 40; ++size) {
    Tensor tensor = Tensor::empty(DType::Int16, {3, size});
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data) % 64, 0U);
    EXPECT_EQ(tensor.owner.get(), tensor.data);
    EXPECT_EQ(tensor.numel(), 3 * size);
    EXPECT_TRUE(tensor.isContiguous());
  }
}

TEST(Tensor, EmptyRefusesImpossibleSizes) {
  constexpr int64_t huge = int64_t{1} << 60;
  EXPECT_THAT([] { Tensor::empty(DType::Float32, {2, -1}); }, failsWith("negative size"));
  EXPECT_THAT([] { Tensor::empty(DType::Float32, {huge, 2}); }, failsWith("too large"));
  EXPECT_THAT([] { Tensor::empty(DType::Float32, {huge}); }, failsWith("out of memory"));
}

TEST(Tensor, CopiesShareTheirMemory) {
  Tensor original = iota(DType::Float32, {2});
  Tensor copy = original;
  original.set(0, Scalar::fromInt(7));
  original = Tensor();
  EXPECT_THAT(elements(copy), ElementsAre(7, 1));
}

TEST(Tensor, BorrowOwnsNothing) {
  std::array<int32_t, 4> memory{4, 3, 2, 1};
  Tensor tensor = Tensor::borrow(memory.data(), DType::Int32, {2, 2});
  EXPECT_EQ(tensor.owner, nullptr);
  EXPECT_THAT(elements(tensor), ElementsAre(4, 3, 2, 1));
}

TEST(Tensor, ScalarHasOneElementAndNoDimension) {
  Tensor tensor = Tensor::scalar(Scalar::fromFloat(1.5, DType::Float16));
  EXPECT_EQ(describe(tensor), "float16[]");
  EXPECT_THAT(elements(tensor), ElementsAre(1.5));
  EXPECT_THROW(tensor.at(1), InternalError);
}

TEST(Tensor, ContiguityIgnoresStridesThatAreNeverUsed) {
  Tensor base = iota(DType::Float32, {6});
  EXPECT_TRUE(restride(base, {2, 1, 3}, {3, 99, 1}).isContiguous());
  EXPECT_TRUE(restride(base, {0, 3}, {7, 5}).isContiguous());
  EXPECT_FALSE(restride(base, {3, 2}, {1, 3}).isContiguous());
  EXPECT_FALSE(restride(base, {2, 3}, {0, 1}).isContiguous());
}

TEST(Tensor, ContiguousCopiesOnlyWhenItMust) {
  for (DType dtype : {DType::UInt8, DType::Float16, DType::Int32, DType::Float64}) {
    Tensor base = iota(dtype, {2, 3});
    auto densely = [&](const Dims &sizes, const Dims &strides, int64_t offset = 0) {
      Tensor dense = restride(base, sizes, strides, offset).contiguous();
      EXPECT_TRUE(dense.isContiguous());
      return elements(dense);
    };
    EXPECT_EQ(base.contiguous().data, base.data);
    EXPECT_THAT(densely({3, 2}, {1, 3}), ElementsAre(0, 3, 1, 4, 2, 5));
    EXPECT_THAT(densely({2, 3}, {-3, 1}, 3), ElementsAre(3, 4, 5, 0, 1, 2));
    EXPECT_THAT(densely({2, 2}, {0, -2}, 5), ElementsAre(5, 3, 5, 3));
  }
}

TEST(Tensor, CopiesIntoStridedViews) {
  Tensor target = iota(DType::Int64, {5});
  copyElements(iota(DType::Int64, {3}), restride(target, {3}, {-2}, 4));
  EXPECT_THAT(elements(target), ElementsAre(2, 1, 1, 3, 0));
  EXPECT_THROW(copyElements(iota(DType::Int64, {3}), target), InternalError);
}

} // namespace
} // namespace fusejit::test
