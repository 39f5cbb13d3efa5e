#include "fusejit/Support/WeightArena.h"

#include "fusejit/Support/Tensor.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace fusejit {
namespace {

std::span<uint8_t> bytesOf(const Tensor &tensor) {
  return {tensor.as<uint8_t>(), static_cast<size_t>(tensor.numel())};
}

TEST(WeightArenaTest, TensorsOutliveTheArenaAndTheirNeighbours) {
  std::vector<Tensor> tensors;
  {
    WeightArena arena;
    AllocatorScope scope(arena.allocator());
    for (int64_t size : {1, 65'537, 70'001, 3'000'001, 65'536, 100, 9'000'000, 80'000})
      std::ranges::fill(bytesOf(tensors.emplace_back(Tensor::empty(DType::UInt8, {size}))), 7);
  }
  for (; !tensors.empty(); tensors.erase(tensors.begin() + std::ssize(tensors) / 2))
    for (const Tensor &tensor : tensors) {
      EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data) % tensorAlignment, 0U);
      EXPECT_EQ(std::ranges::count(bytesOf(tensor), 7), tensor.numel());
    }
}

TEST(WeightArenaTest, YieldsToTheHostsAllocator) {
  auto host = std::make_shared<const Allocator>();
  AllocatorScope scope(host);
  EXPECT_EQ(WeightArena().allocator(), host);
}

} // namespace
} // namespace fusejit
