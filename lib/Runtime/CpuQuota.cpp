#include "fusejit/Runtime/CpuQuota.h"

#include <algorithm>
#include <fstream>

namespace fusejit {
namespace {

/// Version 2 has both numbers in one file, and version 1 has a file for each. No limit is "max" or
/// -1.
std::optional<int> quotaOf(const std::filesystem::path &group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0)
    return std::nullopt;
  return static_cast<int>((quota + period - 1) / period);
}

} // namespace

std::optional<int> cpuQuota(const std::filesystem::path &root) {
  std::optional<int> least;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "number:controllers:/path".
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && !("," + controllers + ",").contains(",cpu,"))
      continue;
    // Any ancestor's limit holds too, and in a container only the topmost folder may exist.
    for (std::filesystem::path group = std::filesystem::path(path).relative_path();;
         group = group.parent_path()) {
      if (auto quota = quotaOf(root / "sys/fs/cgroup" / controllers / group))
        least = std::min(least.value_or(*quota), *quota);
      if (group.empty())
        break;
    }
  }
  return least;
}

} // namespace fusejit
