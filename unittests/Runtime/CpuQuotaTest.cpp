#include "fusejit/Runtime/CpuQuota.h"

#include <gtest/gtest.h>

#include <fstream>
#include <map>

namespace fusejit {
namespace {

std::optional<int> quotaWith(const std::string &groups,
                             const std::map<std::string, std::string> &files) {
  std::filesystem::path root =
      std::filesystem::path(testing::TempDir()) / ("cgroups-" + std::to_string(getpid()));
  auto write = [](const std::filesystem::path &path, const std::string &text) {
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  };
  write(root / "proc/self/cgroup", groups);
  for (const auto &[name, text] : files)
    write(root / "sys/fs/cgroup" / name, text);
  std::optional<int> quota = cpuQuota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuQuota, IsTheLeastOfAllAncestorsRoundedUp) {
  EXPECT_EQ(quotaWith("0::/pods/one\n", {{"pods/cpu.max", "250000 100000\n"},
                                         {"pods/one/cpu.max", "800000 100000\n"}}),
            3);
}

TEST(CpuQuota, ReadsVersionOneInAContainer) {
  EXPECT_EQ(quotaWith("3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n",
                      {{"cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                       {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            1);
}

TEST(CpuQuota, MayBeUnlimited) {
  EXPECT_EQ(quotaWith("0::/\n", {{"cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(quotaWith("1:cpu:/\n",
                      {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

} // namespace
} // namespace fusejit
