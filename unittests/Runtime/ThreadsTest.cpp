#include "fusejit/Runtime/Threads.h"

#include "Support/Fixtures.h"
#include "fusejit/Support/Check.h"

#include <atomic>
#include <latch>
#include <set>
#include <thread>

namespace fusejit {
namespace {

TEST(ThreadsTest, NeverExceedsTheLimitOrTheMachine) {
  int available = Threads(0).count();
  EXPECT_GE(available, 1);
  EXPECT_EQ(Threads(1).count(), 1);
  EXPECT_EQ(Threads(available + 1).count(), available);
  EXPECT_THAT([] { return Threads(-1).count(); }, test::failsWith("must not be negative"));
}

TEST(ThreadsTest, RunsEachTaskOnce) {
  for (int limit : {1, 2}) {
    Threads threads(limit);
    for (int tasks : {0, 1, 2, 3, 1000}) {
      std::vector<std::atomic<int>> runs(tasks);
      threads.run(tasks, [&](int task) { ++runs.at(task); });
      EXPECT_EQ(std::ranges::count_if(runs, [](const auto &count) { return count == 1; }), tasks);
    }
  }
}

TEST(ThreadsTest, OneThreadIsTheCallers) {
  std::vector<std::thread::id> runners(8);
  Threads(1).run(8, [&](int task) { runners[task] = std::this_thread::get_id(); });
  EXPECT_THAT(runners, testing::Each(std::this_thread::get_id()));
}

TEST(ThreadsTest, TasksRunAtOnce) {
  Threads threads(2);
  std::latch allStarted(threads.count());
  std::vector<std::thread::id> runners(threads.count());
  threads.run(threads.count(), [&](int task) {
    runners[task] = std::this_thread::get_id();
    allStarted.arrive_and_wait();
  });
  EXPECT_EQ(std::set(runners.begin(), runners.end()).size(), runners.size());
}

TEST(ThreadsTest, AnErrorReachesTheCallerAndLeavesThreadsUsable) {
  Threads threads(2);
  for (int failing : {0, 1}) {
    auto task = [&](int n) {
      if (n == failing)
        fail("task {} failed", n);
    };
    EXPECT_THAT([&] { threads.run(2, task); },
                test::failsWith(fmt::format("task {} failed", failing)));
  }
  std::atomic<int> runs = 0;
  threads.run(2, [&](int) { ++runs; });
  EXPECT_EQ(runs, 2);
}

} // namespace
} // namespace fusejit
