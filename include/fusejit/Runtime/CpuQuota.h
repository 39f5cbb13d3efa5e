#pragma once

#include <filesystem>
#include <optional>

namespace fusejit {

/// The cores' worth of time that this process's control groups allow it, rounded up, if they set a
/// limit. `root` is that of the file system.
std::optional<int> cpuQuota(const std::filesystem::path &root = "/");

} // namespace fusejit
