#include "fusejit/Runtime/MemoryPlanner.h"

#include <gmock/gmock.h>

#include <random>

namespace fusejit {
namespace {

using testing::ElementsAre;

std::vector<size_t> blocksOf(const std::vector<Lifetime> &tensors) { return assignBlocks(tensors); }

TEST(MemoryPlannerTest, AChainAlternatesBetweenTwoBlocks) {
  EXPECT_THAT(blocksOf({}), ElementsAre());
  EXPECT_THAT(blocksOf({{0, 1, 64}, {1, 2, 64}, {2, 3, 64}, {3, 4, 64}}), ElementsAre(0, 1, 0, 1));
}

TEST(MemoryPlannerTest, TakesTheSmallestBlockThatFitsOrElseTheLargest) {
  auto blockFor = [](int64_t bytes) {
    return blocksOf({{0, 0, 100}, {0, 0, 300}, {0, 0, 200}, {1, 1, bytes}}).back();
  };
  EXPECT_EQ(blockFor(100), 0U);
  EXPECT_EQ(blockFor(101), 2U);
  EXPECT_EQ(blockFor(999), 1U);
}

TEST(MemoryPlannerTest, PrefersTheBlockFreedLast) {
  EXPECT_THAT(blocksOf({{0, 1, 64}, {0, 2, 64}, {0, 0, 64}, {3, 3, 64}}), ElementsAre(0, 1, 2, 1));
}

TEST(MemoryPlannerTest, UsesAsManyBlocksAsTensorsLiveAtOnce) {
  std::mt19937 random(1);
  std::vector<Lifetime> tensors;
  for (size_t step = 0; step < 300; step += random() % 2)
    tensors.push_back({step, step + random() % 20, static_cast<int64_t>(random() % 1000)});
  std::vector<size_t> blocks = assignBlocks(tensors);
  size_t mostAlive = 0;
  for (size_t later = 0; later < tensors.size(); ++later) {
    size_t alive = 1;
    for (size_t earlier = 0; earlier < later; ++earlier)
      if (tensors[earlier].lastStep >= tensors[later].firstStep) {
        ++alive;
        ASSERT_NE(blocks[earlier], blocks[later]);
      }
    mostAlive = std::max(mostAlive, alive);
  }
  EXPECT_EQ(std::ranges::max(blocks) + 1, mostAlive);
}

} // namespace
} // namespace fusejit
