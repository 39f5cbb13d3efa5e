// When a module compiles, and what its plans share.

#include "TextModules.h"

#include <latch>
#include <thread>

namespace fusejit {
namespace {

using test::elements;
using test::iota;
using test::loadText;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view doubling = R"(graph(%x : Tensor):
  %y = aten::add(%x, %x)
  return (%y))";

Tensor floats(const Dims &sizes) { return iota(DType::Float32, sizes); }

std::vector<double> resultOf(const Module &module, const std::vector<Datum> &inputs) {
  return elements(module.call(inputs).get<Tensor>());
}

void expectDoubles(const Module &module, const Tensor &x) {
  std::vector<double> expected = elements(x);
  for (double &value : expected)
    value *= 2;
  EXPECT_EQ(resultOf(module, {x}), expected) << describe(Datum(x));
}

TEST(PlanCacheTest, CompilesOnTheFirstCallForAllCopies) {
  Module module = loadText(doubling);
  EXPECT_EQ(module.statistics().compiles, 0);
  expectDoubles(Module(module), floats({3}));
  EXPECT_EQ(module.statistics().compiles, 1);
  expectDoubles(module, floats({3}));
  EXPECT_EQ(module.statistics().compiles, 1);
}

TEST(PlanCacheTest, ADimensionThatChangesBecomesASymbol) {
  Module module = loadText(doubling);
  for (int64_t rows : {2, 3, 100, 1, 0, 2})
    expectDoubles(module, floats({rows, 5}));
  EXPECT_EQ(module.statistics().compiles, 2);
  EXPECT_THAT(module.explain(std::vector<Datum>{floats({7, 5})}), HasSubstr("%x : Float(s0, 5)"));

  expectDoubles(module, floats({2, 6}));
  expectDoubles(module, floats({9, 33}));
  EXPECT_EQ(module.statistics().compiles, 3);
}

TEST(PlanCacheTest, DTypesRanksAndLayoutsHavePlansOfTheirOwn) {
  Module module = loadText(doubling);
  for (int round = 0; round < 2; ++round) {
    expectDoubles(module, floats({2, 3}));
    expectDoubles(module, iota(DType::Int32, {2, 3}));
    expectDoubles(module, floats({}));
    expectDoubles(module, test::restride(floats({6}), {2, 3}, {1, 2}));
    EXPECT_EQ(module.statistics().compiles, 4);
  }
}

TEST(PlanCacheTest, AStrideThatChangesBecomesASymbol) {
  Module module = loadText(doubling);
  for (int64_t stride : {2, 3, -1, 0})
    expectDoubles(module, test::restride(floats({100}), {20}, {stride}, 20));
  EXPECT_EQ(module.statistics().compiles, 2);
}

TEST(PlanCacheTest, ABrokenGuardCompilesAgain) {
  Module module = loadText(R"(graph(%x : Tensor):
    %limit : int = prim::Constant[value=4]()
    %length : int = aten::len(%x)
    %short : bool = aten::le(%length, %limit)
    %y = prim::If(%short) block0(): %a = aten::neg(%x) -> (%a) block1(): -> (%x)
    return (%y))");
  const std::array<int64_t, 3> calls[] = {{2, -1, 1}, {3, -2, 2},  {4, -3, 2},
                                          {5, 4, 3},  {50, 49, 3}, {3, -2, 3}};
  for (auto [length, last, compiles] : calls) {
    EXPECT_EQ(resultOf(module, {floats({length})}).back(), last);
    EXPECT_EQ(module.statistics().compiles, compiles) << "at length " << length;
  }
}

TEST(PlanCacheTest, EqualSymbolsAreGuardedAgainstBroadcasting) {
  Module module = loadText(R"(graph(%x : Tensor, %y : Tensor):
    %z = aten::add(%x, %y)
    return (%z))");
  auto add = [&](int64_t a, int64_t b) { return resultOf(module, {floats({a}), floats({b})}); };
  EXPECT_THAT(add(2, 2), ElementsAre(0, 2));
  EXPECT_THAT(add(3, 3), ElementsAre(0, 2, 4));
  EXPECT_THAT(add(3, 1), ElementsAre(0, 1, 2));
  EXPECT_THAT(add(1, 3), ElementsAre(0, 1, 2));
  EXPECT_THAT(add(1, 0), ElementsAre());
  EXPECT_THAT([&] { add(3, 2); }, test::failsWith("cannot broadcast"));
}

TEST(PlanCacheTest, NumbersThatChangeBecomeKernelArguments) {
  Module module = loadText(R"(graph(%x : Tensor, %scale : float, %offset : int):
    %scaled = aten::mul(%x, %scale)
    %y = aten::add(%scaled, %offset)
    return (%y))");
  const std::pair<double, int64_t> calls[] = {{1, 0}, {0.5, 3}, {-2, -7}, {0, 1}, {1, 1000}};
  for (auto [scale, offset] : calls)
    EXPECT_THAT(resultOf(module, {floats({2}), scale, offset}),
                ElementsAre(offset, scale + offset));
  EXPECT_EQ(module.statistics().compiles, 2);
}

TEST(PlanCacheTest, AnIntThatChoosesAnAxisIsGuarded) {
  Module module = loadText(R"(graph(%x : Tensor, %dim : int):
    %y = aten::cumsum(%x, %dim)
    return (%y))");
  auto along = [&](int64_t dim) { return resultOf(module, {floats({2, 2}), dim}); };
  EXPECT_THAT(along(0), ElementsAre(0, 1, 2, 4));
  EXPECT_THAT(along(1), ElementsAre(0, 1, 2, 5));
  EXPECT_THAT(along(-2), ElementsAre(0, 1, 2, 4));
  EXPECT_THAT([&] { along(2); }, test::failsWith("dimension 2 is out of range"));
}

TEST(PlanCacheTest, EqualGroupsShareAKernelButNotTheirWeights) {
  Module module = loadText(
      R"(graph(%x : Tensor, %y : Tensor):
    %v : Float(300, 2) = prim::Constant[value=<Tensor>]()
    %w : Float(300, 2) = prim::Constant[value=<Tensor>]()
    %a = aten::linear(%x, %v)
    %b = aten::linear(%y, %w)
    return (%a, %b))",
      {{"v", floats({300, 2})}, {"w", test::restride(floats({602}), {300, 2}, {2, 1}, 2)}});
  std::vector<Tensor> results = module.run(std::vector{floats({1, 2}), floats({1, 2})});
  EXPECT_EQ(elements(results[0]).back(), 599);
  EXPECT_EQ(elements(results[1]).back(), 601);
  EXPECT_EQ(module.statistics().kernels, 2) << "one packs and one multiplies";
}

TEST(PlanCacheTest, OldPlansAreEvictedAndTheirKernelsLiveOnInOthers) {
  Module module = loadText(R"(graph(%x : Tensor, %tag : str):
    %y = aten::neg(%x)
    return (%y))");
  auto compilesAfter = [&](int tag) {
    EXPECT_THAT(resultOf(module, {floats({2}), std::to_string(tag)}), ElementsAre(0, -1));
    return module.statistics().compiles;
  };
  constexpr int tags = 1000;
  for (int tag = 0; tag < tags; ++tag)
    ASSERT_EQ(compilesAfter(tag), tag + 1);
  EXPECT_EQ(compilesAfter(tags - 2), tags);
  EXPECT_EQ(compilesAfter(0), tags + 1);
  EXPECT_EQ(module.statistics().kernels, 1);
}

TEST(PlanCacheTest, ManyThreadsShareOneModule) {
  constexpr int callers = 8;
  Module module = loadText(doubling);
  std::latch start(callers);
  std::vector<std::jthread> threads(callers);
  for (int caller = 0; caller < callers; ++caller)
    threads[caller] = std::jthread([&, caller] {
      start.arrive_and_wait();
      for (int call = 0; call < 100; ++call)
        expectDoubles(module, iota(call % 2 ? DType::Float32 : DType::Int64, {caller + call}));
    });
  threads.clear();
  EXPECT_EQ(module.statistics().compiles, 4) << "a constant and a symbolic plan for each dtype";
}

} // namespace
} // namespace fusejit
