#include "fusejit/Runtime/NativeSteps.h"

#include "Support/Fixtures.h"
#include "fusejit/IR/Primitives.h"

#include <numeric>

namespace fusejit {
namespace {

using test::iota;
using test::restride;
using testing::ElementsAre;

/// Runs a node of `kind` into a result that starts as all -1.
std::vector<double> join(const char *kind, int64_t dim, const std::vector<Tensor> &pieces,
                         const Dims &sizes) {
  Tensor result = Tensor::empty(pieces[0].dtype, sizes);
  for (int64_t position = 0; position < result.numel(); ++position)
    result.set(position, Scalar::fromInt(-1));
  std::vector<TensorView> slots(pieces.begin(), pieces.end());
  slots.push_back(result);
  std::vector<uint32_t> numbers(slots.size());
  std::ranges::iota(numbers, 0);

  Graph graph;
  Node *node = graph.create(kind);
  node->set("dim", Datum(dim));
  Threads threads(2);
  nativeStepFor (*node)({slots.data(), std::span(numbers).first(pieces.size())},
                        {slots.data(), std::span(numbers).last(1)}, threads);
  return test::elements(result);
}

TEST(NativeStepsTest, ConcatenatesAlongEachDimension) {
  for (DType dtype : {DType::Int8, DType::Float16, DType::Float32, DType::Int64}) {
    EXPECT_THAT(join(kinds::varConcat, 0, {iota(dtype, {2, 2}), iota(dtype, {1, 2})}, {3, 2}),
                ElementsAre(0, 1, 2, 3, 0, 1));
    EXPECT_THAT(join(kinds::varConcat, 1, {iota(dtype, {2, 2}), iota(dtype, {2, 1})}, {2, 3}),
                ElementsAre(0, 1, 0, 2, 3, 1));
  }
}

TEST(NativeStepsTest, ConcatenatesEmptyAndStridedPieces) {
  Tensor memory = iota(DType::Float32, {4});
  Tensor empty = iota(DType::Float32, {0});
  Tensor backwards = restride(memory, {2}, {-2}, 3);
  Tensor repeated = restride(memory, {2}, {0}, 2);
  EXPECT_THAT(join(kinds::varConcat, 0, {empty, backwards, empty, repeated, empty}, {4}),
              ElementsAre(3, 1, 2, 2));
}

TEST(NativeStepsTest, StacksAlongEachDimension) {
  Tensor a = iota(DType::Float32, {2, 2});
  Tensor b = restride(iota(DType::Float32, {8}), {2, 2}, {1, 2}, 4);
  EXPECT_THAT(join(kinds::varStack, 0, {a, b}, {2, 2, 2}), ElementsAre(0, 1, 2, 3, 4, 6, 5, 7));
  EXPECT_THAT(join(kinds::varStack, 1, {a, b}, {2, 2, 2}), ElementsAre(0, 1, 4, 6, 2, 3, 5, 7));
  EXPECT_THAT(join(kinds::varStack, 2, {a, b}, {2, 2, 2}), ElementsAre(0, 4, 1, 6, 2, 5, 3, 7));
  EXPECT_THAT(join(kinds::varStack, 0, {restride(a, {}, {}, 3), restride(a, {}, {}, 1)}, {2}),
              ElementsAre(3, 1));
}

TEST(NativeStepsTest, ThreadsShareLargePiecesWithoutGaps) {
  Tensor whole = iota(DType::Int64, {200'000});
  std::vector<Tensor> pieces;
  int64_t start = 0;
  for (int64_t size : {70'000, 29'999, 1, 2, 99'998})
    pieces.push_back(restride(whole, {size}, {1}, std::exchange(start, start + size)));
  EXPECT_EQ(join(kinds::varConcat, 0, pieces, whole.sizes), test::elements(whole));
}

TEST(NativeStepsTest, OtherNodesAreAnInternalError) {
  Graph graph;
  EXPECT_THROW(nativeStepFor(*graph.create("aten::relu")), InternalError);
}

} // namespace
} // namespace fusejit
