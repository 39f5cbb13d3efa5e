// What the embedding program supplies, and what it must find unchanged.

#include "TextModules.h"

#include <gmock/gmock.h>

#include <atomic>
#include <cfenv>
#include <cstring>
#include <thread>

namespace fusejit::test {
namespace {

constexpr std::string_view layer = R"(graph(%x : Tensor):
    %w : Float(300, 256) = prim::Constant[value=<Tensor>]()
    %y = aten::linear(%x, %w)
    %z = aten::linear(%y, %y)
    return (%z))";

Module loadLayer(const Options &options) {
  return loadText(layer, {{"w", noise({300, 256})}}, options);
}

bool haveEqualBits(const Tensor &a, const Tensor &b) {
  return a.sizes == b.sizes && std::memcmp(a.data, b.data, checkedByteSize(a.dtype, a.sizes)) == 0;
}

TEST(Host, ItsExecutorRunsTheTasks) {
  std::atomic<int> tasksRun = 0;
  auto executor = std::make_shared<Executor>(Executor{3, [&](int tasks, const auto &task) {
                                                        std::vector<std::jthread> threads;
                                                        for (int n = tasks; n-- > 0; ++tasksRun)
                                                          threads.emplace_back(task, n);
                                                      }});
  std::array inputs{noise({200, 256})};
  Module module = loadLayer({.executor = executor});
  module.prepare(std::array<Datum, 1>{inputs[0]});
  tasksRun = 0;
  EXPECT_TRUE(haveEqualBits(module.run(inputs)[0], loadLayer({.threads = 1}).run(inputs)[0]));
  EXPECT_EQ(tasksRun, 6);
}

TEST(Host, ItsAllocatorGetsEverythingBack) {
  std::atomic<int64_t> held = 0;
  bool isFull = false;
  auto allocator = std::make_shared<Allocator>(
      Allocator{[&](size_t bytes) -> void * {
                  held += isFull ? 0 : static_cast<int64_t>(bytes);
                  return isFull ? nullptr : operator new(bytes, std::align_val_t{64});
                },
                [&](void *data, size_t bytes) {
                  held -= static_cast<int64_t>(bytes);
                  operator delete(data, std::align_val_t{64});
                }});
  std::array inputs{noise({10, 256})};
  std::vector<Tensor> outputs;
  {
    Module module = loadLayer({.allocator = allocator});
    outputs = module.run(inputs);
    EXPECT_GE(held, 2 * 300 * 256 * 4 + module.statistics().arenaBytes);
    isFull = true;
    EXPECT_THAT([&] { module.run(inputs); }, failsWith("out of memory"));
  }
  EXPECT_EQ(held, 10 * 10 * 4);
  outputs.clear();
  EXPECT_EQ(held, 0);
}

TEST(Host, ItsRoundingModeNeitherChangesNorMatters) {
  std::array inputs{noise({200, 256})};
  Tensor expected = loadLayer({}).run(inputs)[0];
  Module module = loadLayer({});
  std::fesetround(FE_UPWARD);
  Tensor actual = module.run(inputs)[0];
  volatile float one = 1;
  float sum = one + 0x1p-30F;
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(sum, 1);
  EXPECT_TRUE(haveEqualBits(actual, expected));
}

TEST(Memory, RunningOutIsAnErrorAndTheModuleGoesOn) {
  static bool exhausted = true;
  auto allocator = std::make_shared<const Allocator>(Allocator{
      [](size_t bytes) {
        return exhausted ? throw std::bad_alloc() : operator new(bytes, std::align_val_t{64});
      },
      [](void *data, size_t) { operator delete(data, std::align_val_t{64}); }});
  auto load = [&] {
    return loadText("graph(%x):\n %y = aten::neg(%x)\n return (%y)",
                    {{"w", iota(DType::Int8, {2})}}, {.threads = 1, .allocator = allocator});
  };
  exhausted = true;
  EXPECT_THAT(load, failsWith("model.safetensors: out of memory"));
  exhausted = false;
  Module module = load();
  std::vector<Tensor> inputs{iota(DType::Float32, {3})};
  exhausted = true;
  EXPECT_THAT([&] { module.run(inputs); }, failsWith("model.ir: out of memory"));
  exhausted = false;
  EXPECT_EQ(elements(module.run(inputs).at(0)), (std::vector<double>{0, -1, -2}));
}

} // namespace
} // namespace fusejit::test
