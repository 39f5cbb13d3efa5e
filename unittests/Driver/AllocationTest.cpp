#include "AllocationCounter.h"
#include "TextModules.h"

#include "fusejit/Runtime/Threads.h"

#include <latch>
#include <thread>

namespace fusejit {
namespace {

using test::noise;
using Tensors = std::vector<Tensor>;

int64_t allocationsOf(const auto &action) {
  int64_t before = test::allocationCount();
  action();
  return test::allocationCount() - before;
}

/// Keeps the compiler from removing an allocation together with its release.
void *kept(void *memory) {
  static void *volatile last;
  last = memory;
  return last;
}

TEST(AllocationCounterTest, CountsEveryKindOfAllocation) {
  EXPECT_EQ(allocationsOf([] { std::free(kept(std::malloc(8))); }), 1);
  EXPECT_EQ(allocationsOf([] { std::free(kept(std::calloc(1, 8))); }), 1);
#ifndef __SANITIZE_THREAD__ // which calls no hook for this one
  EXPECT_EQ(allocationsOf([] { std::free(kept(std::aligned_alloc(64, 64))); }), 1);
#endif
  EXPECT_EQ(allocationsOf([] { operator delete(kept(operator new(8))); }), 1);
  constexpr std::align_val_t line{64};
  EXPECT_EQ(allocationsOf([] { operator delete(kept(operator new(8, line)), line); }), 1);
}

TEST(AllocationCounterTest, CountsOtherThreads) {
  std::latch counting(1);
  std::thread other([&] {
    counting.wait();
    Tensor::empty(DType::Float32, {8});
  });
  EXPECT_GT(allocationsOf([&] {
              counting.count_down();
              other.join();
            }),
            0);
}

/// The parameter is the number of threads.
class AllocationTest : public testing::TestWithParam<int> {
protected:
  /// A worker allocates as it starts, which on a busy machine could be after any warm-up.
  static void SetUpTestSuite() {
    Threads threads(0);
    std::latch started(threads.count());
    threads.run(threads.count(), [&](int) { started.arrive_and_wait(); });
  }

  static Module load(std::string_view text) {
    return test::loadText(text, {}, {.threads = GetParam()});
  }

  /// Makes the calls in turn, over and over, after one round to warm up.
  static void expectNoAllocation(const Module &module, const std::vector<Tensors> &calls) {
    std::vector<Tensors> expected;
    std::vector<Tensors> outputs(calls.size());
    for (size_t i = 0; i < calls.size(); ++i) {
      for (const Tensor &result : expected.emplace_back(module.run(calls[i])))
        outputs[i].push_back(noise(result.sizes));
    }
    auto repeat = [&] {
      for (size_t i = 0; i < calls.size() * 10; ++i)
        module.runInto(calls[i % calls.size()], outputs[i % calls.size()]);
    };
    EXPECT_EQ(allocationsOf(repeat), 0);
    for (size_t i = 0; i < calls.size(); ++i)
      EXPECT_EQ(test::elements(outputs[i][0]), test::elements(expected[i][0]));
    EXPECT_GT(allocationsOf([&] { module.run(calls[0]); }), 0) << "fresh outputs must count";
  }
};

INSTANTIATE_TEST_SUITE_P(Threads, AllocationTest, testing::Values(1, 2));

TEST_P(AllocationTest, NoneInAnElementwiseKernel) {
  Module module = load(R"(graph(%x : Tensor, %y : Tensor):
    %sum = aten::add(%x, %y)
    %z = aten::tanh(%sum)
    return (%z))");
  expectNoAllocation(module, {{noise({512, 512}), noise({512})}});
}

TEST_P(AllocationTest, NoneInProductsAndReductions) {
  expectNoAllocation(test::loadEncoder(GetParam()), {{noise({256, 256})}});
}

TEST_P(AllocationTest, NoneInNativeCatAndStack) {
  Module module = load(R"(graph(%x : Tensor, %y : Tensor):
    %list : Tensor[] = prim::ListConstruct(%x, %y, %x)
    %joined = aten::cat(%list)
    %stacked = aten::stack(%list)
    return (%joined, %stacked))");
  Tensor x = noise({256, 256});
  ASSERT_THAT(module.explain(std::vector<Datum>{x, x}),
              testing::AllOf(testing::HasSubstr("VarConcat"), testing::HasSubstr("VarStack")));
  expectNoAllocation(module, {{x, x}});
}

TEST_P(AllocationTest, NoneWhenAlternatingBetweenSeenShapes) {
  Module module = test::loadEncoder(GetParam());
  expectNoAllocation(
      module, {{noise({8, 256})}, {noise({200, 256})}, {noise({5, 256})}, {noise({90, 256})}});
  EXPECT_EQ(module.statistics().compiles, 2) << "one symbolic plan serves all but the first shape";
}

} // namespace
} // namespace fusejit
