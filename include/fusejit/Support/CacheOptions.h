#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace fusejit {

/// Where machine code is kept from one process to the next.
struct CacheOptions {
  /// An empty path turns the cache off. The default is $FUSEJIT_CACHE_DIR, or else "fusejit" in the
  /// user's cache folder.
  std::optional<std::filesystem::path> folder;
  /// The least recently used entries make room. With zero, the folder is only read.
  int64_t limit = int64_t{256} << 20;
};

} // namespace fusejit
