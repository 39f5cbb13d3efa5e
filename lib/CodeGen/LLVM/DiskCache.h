#pragma once

#include "fusejit/Support/CacheOptions.h"

#include <string>

namespace fusejit::emit {

/// A hash of `text`, in hexadecimal.
std::string digestOf(std::string_view text);

/// Object files by a digest of all that they were made from. Any number of threads and processes
/// may share the folder. It never fails: what cannot be read or written is compiled again.
class DiskCache {
public:
  explicit DiskCache(const CacheOptions &options);

  std::optional<std::string> find(const std::string &key) const;
  void store(const std::string &key, const std::string &object) const;

private:
  std::filesystem::path pathOf(const std::string &key) const;
  void trim(const std::filesystem::path &shard) const;

  /// Empty if there is no cache.
  std::filesystem::path folder;
  int64_t limit;
};

} // namespace fusejit::emit
