// Methods that are more than one plan: forks, host ops and cancellation, from C++.

#include "TextModules.h"

#include "fusejit/Runtime/Threads.h"

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

namespace fusejit {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr std::string_view twoForks = R"(graph(%a : int, %b : int):
  %first : Future(int) = prim::fork_0(%a)
  %second : Future(int) = prim::fork_1(%b)
  %x : int = aten::wait(%first)
  %y : int = aten::wait(%second)
  %sum : int = aten::add(%x, %y)
  return (%sum)
with prim::fork_0 = graph(%n : int):
  %result : int = my::op(%n)
  return (%result)
with prim::fork_1 = graph(%n : int):
  %inner : Future(int) = prim::fork_2(%n)
  %result : int = aten::wait(%inner)
  return (%result)
with prim::fork_2 = graph(%n : int):
  %result : int = my::op(%n)
  return (%result)
)";

constexpr std::string_view endless = R"(graph(%trips : int):
  %true : bool = prim::Constant[value=1]()
  %last : int = prim::Loop(%trips, %true, %trips)
    block0(%i : int, %carried : int):
      %next : int = my::op(%i)
      -> (%true, %next)
  return (%last)
)";

Module loadWithOp(std::string_view text, int threads, const std::function<int64_t(int64_t)> &op) {
  HostOp host{"my::op(int n) -> int",
              [op](std::span<const Datum> arguments) { return op(arguments[0].get<int64_t>()); }};
  return test::loadText(text, {}, {.threads = threads, .verify = true, .hostOps = {host}});
}

int64_t callWith(const Module &module, const std::vector<Datum> &inputs,
                 const CallOptions &options = {}) {
  return module.call(inputs, options).get<int64_t>();
}

TEST(RoutineTest, NestedForksFinishOnAnyNumberOfThreadsAndCallers) {
  for (int threads : {1, 2}) {
    Module module = loadWithOp(twoForks, threads, [](int64_t n) { return n * n; });
    std::vector<std::jthread> callers;
    callers.reserve(4);
    for (int caller = 0; caller < 4; ++caller)
      callers.emplace_back([&] {
        for (int64_t n = 0; n < 300; ++n)
          ASSERT_EQ(callWith(module, {n, int64_t{3}}), n * n + 9);
      });
  }
}

TEST(RoutineTest, ForksRunAtTheSameTime) {
  if (Threads(2).count() < 2)
    GTEST_SKIP() << "needs two cores";
  std::atomic<int> arrived = 0;
  Module module = loadWithOp(twoForks, 2, [&](int64_t) {
    // Each side gives the other a long time to arrive, and reports whether it did.
    ++arrived;
    for (int waits = 0; arrived < 2 && waits < 30'000; ++waits)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return int64_t{arrived == 2};
  });
  EXPECT_EQ(callWith(module, {int64_t{0}, int64_t{0}}), 2);
}

TEST(RoutineTest, AForksErrorSurfacesAtItsWait) {
  for (int threads : {1, 2}) {
    Module module = loadWithOp(twoForks, threads, [](int64_t n) {
      return n < 0 ? throw std::domain_error("negative") : n;
    });
    EXPECT_THAT([&] { callWith(module, {int64_t{1}, int64_t{-1}}); },
                ThrowsMessage<Error>(HasSubstr("(my::op): negative")));
    EXPECT_EQ(callWith(module, {int64_t{1}, int64_t{2}}), 3);
  }
}

TEST(RoutineTest, CancellingStopsALoopAtItsNextTrip) {
  int64_t lastTrip = 0;
  Module module = loadWithOp(endless, 1, [&](int64_t trip) { return lastTrip = trip; });
  EXPECT_THROW(callWith(module, {INT64_MAX}, {.cancelled = [&] { return lastTrip == 50; }}),
               Cancelled);
  EXPECT_EQ(lastTrip, 50);
  EXPECT_EQ(callWith(module, {int64_t{20}}), 19);
}

TEST(RoutineTest, ADeadlineStopsAnEndlessLoop) {
  Module module = loadWithOp(endless, 1, [](int64_t trip) { return trip; });
  auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
  EXPECT_THAT([&] { callWith(module, {INT64_MAX}, {.deadline = deadline}); },
              ThrowsMessage<Cancelled>(HasSubstr("deadline")));
}

constexpr std::string_view neverWaits = R"(graph(%trips : int):
  %future : Future(int) = prim::fork_0(%trips)
  return (%trips)
with prim::fork_0 = graph(%trips : int):
  %true : bool = prim::Constant[value=1]()
  %last : int = prim::Loop(%trips, %true, %trips)
    block0(%i : int, %carried : int):
      %next : int = my::op(%i)
      -> (%true, %next)
  return (%last)
)";

TEST(RoutineTest, StoppingAForkThatNobodyWaitsForFailsTheCall) {
  for (int threads : {1, 2}) {
    std::atomic<bool> began = false;
    Module module = loadWithOp(neverWaits, threads, [&](int64_t) { return began = true; });
    EXPECT_THROW(callWith(module, {INT64_MAX}, {.cancelled = [&] { return began.load(); }}),
                 Cancelled);
    began = false;
    auto throws = [&] { return began ? throw std::domain_error("from the callback") : false; };
    EXPECT_THROW(callWith(module, {INT64_MAX}, {.cancelled = throws}), std::domain_error);
  }
}

TEST(RoutineTest, AModuleAndItsCopiesOwnTheCallback) {
  auto token = std::make_shared<int64_t>(7);
  std::weak_ptr<int64_t> watch = token;
  std::optional<Module> copy =
      loadWithOp(endless, 1, [held = std::move(token)](int64_t) { return *held; }).withNewState();
  EXPECT_EQ(callWith(*copy, {int64_t{1}}), 7);
  copy.reset();
  EXPECT_TRUE(watch.expired());
}

} // namespace
} // namespace fusejit
