// An entry is a digest of its key and its object, and then the object. It is renamed into place,
// and the digest catches whatever a crash or a bad disk leaves of it.

#include "DiskCache.h"

#include "fusejit/Support/BinaryFile.h"
#include "fusejit/Support/Error.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

namespace fusejit::emit {
namespace {

namespace fs = std::filesystem;

/// One for each first digit of a key. Each keeps to its share of the limit, so that a write lists
/// only a part of the cache.
constexpr int64_t shards = 16;
constexpr size_t digestBytes = 16;
constexpr uint64_t largestEntry = 64 << 20;

fs::path defaultFolder() {
  if (const char *own = secure_getenv("FUSEJIT_CACHE_DIR"))
    return own;
  for (auto [variable, below] :
       {std::pair("XDG_CACHE_HOME", "fusejit"), std::pair("HOME", ".cache/fusejit")})
    if (const char *base = secure_getenv(variable); base && *base == '/')
      return fs::path(base) / below;
  return {};
}

/// Entries get run, so nobody but this user and root may be able to write them.
bool isTrusted(const fs::path &path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Gives whether the folder is now there, and trusted.
bool makePrivateFolder(const fs::path &path) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  mkdir(path.c_str(), S_IRWXU);
  return isTrusted(path);
}

/// An entry, or a writer's temporary file. Anything else in the folder is not the cache's to
/// remove.
bool isOwnFile(const std::string &name) {
  return name.starts_with(".fusejit-") ||
         (name.size() == 2 * digestBytes && std::ranges::all_of(name, llvm::isHexDigit));
}

} // namespace

std::string digestOf(std::string_view text) {
  return llvm::toHex(llvm::BLAKE3::hash<digestBytes>(llvm::arrayRefFromStringRef(text)),
                     /*LowerCase=*/true);
}

DiskCache::DiskCache(const CacheOptions &options)
    : folder(options.folder.value_or(defaultFolder())), limit(options.limit) {
  std::error_code error;
  // The host may change its working directory later.
  if (!folder.empty())
    folder = fs::absolute(folder / "kernels", error);
}

fs::path DiskCache::pathOf(const std::string &key) const { return folder / key.substr(0, 1) / key; }

std::optional<std::string> DiskCache::find(const std::string &key) const {
  fs::path path = pathOf(key);
  if (folder.empty() || !isTrusted(folder) || !isTrusted(path.parent_path()) || !isTrusted(path))
    return std::nullopt;
  try {
    BinaryReader reader(path);
    std::string digest = reader.readBytes(2 * digestBytes);
    std::string object = reader.readBytes(std::min(reader.remaining(), largestEntry));
    if (digest != digestOf(key + object))
      return std::nullopt;
    std::error_code ignored;
    if (limit > 0)
      fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    return object;
  } catch (const Error &) {
    return std::nullopt;
  }
}

void DiskCache::store(const std::string &key, const std::string &object) const {
  fs::path path = pathOf(key);
  if (folder.empty() || limit <= 0 || !makePrivateFolder(folder) ||
      !makePrivateFolder(path.parent_path()))
    return;
  try {
    BinaryWriter writer(path);
    writer.writeBytes(digestOf(key + object) + object);
    writer.commit();
  } catch (const Error &) {
    return;
  }
  std::error_code ignored;
  fs::permissions(path, fs::perms::group_write | fs::perms::others_write, fs::perm_options::remove,
                  ignored);
  trim(path.parent_path());
}

void DiskCache::trim(const fs::path &shard) const {
  std::vector<std::tuple<int64_t, int64_t, int64_t, fs::path>> newestFirst;
  std::error_code error;
  for (fs::directory_iterator entry(shard, error); !error && entry != fs::directory_iterator();
       entry.increment(error))
    if (struct stat status{};
        isOwnFile(entry->path().filename()) && lstat(entry->path().c_str(), &status) == 0)
      newestFirst.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size,
                               entry->path());
  std::ranges::sort(newestFirst, std::greater());
  int64_t total = 0;
  for (const auto &[seconds, nanoseconds, bytes, path] : newestFirst) {
    total += bytes;
    if (total > limit / shards)
      fs::remove(path, error);
  }
}

} // namespace fusejit::emit
