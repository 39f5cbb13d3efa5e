#include "Archive.h"

#include "fusejit/Support/Check.h"

#include <zip.h>

namespace fusejit {
namespace {

/// Bounds the memory that a small compressed record can claim.
constexpr uint64_t maxTextBytes = uint64_t{64} << 20;

zip_t *openZip(const std::filesystem::path &path) {
  int code = 0;
  if (zip_t *archive = zip_open(path.c_str(), ZIP_RDONLY, &code))
    return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  std::string reason =
      code == ZIP_ER_NOZIP ? "its directory is missing" : zip_error_strerror(&error);
  zip_error_fini(&error);
  fail("the zip archive is truncated or damaged: {}", reason);
}

} // namespace

Archive::Archive(const std::filesystem::path &path) : handle(openZip(path), zip_discard) {
  const char *first = zip_get_name(handle.get(), 0, 0);
  folder = first ? first : "";
  folder.resize(folder.find('/') + 1);
}

bool Archive::has(const std::string &name) const {
  return zip_name_locate(handle.get(), (folder + name).c_str(), 0) >= 0;
}

std::vector<std::string> Archive::namesIn(const std::string &prefix) const {
  std::string start = folder + prefix;
  std::vector<std::string> names;
  for (zip_int64_t index = 0; index < zip_get_num_entries(handle.get(), 0); ++index) {
    const char *entry = zip_get_name(handle.get(), index, 0);
    if (std::string_view name = entry ? entry : ""; name.starts_with(start) && !name.ends_with('/'))
      names.emplace_back(name.substr(start.size()));
  }
  return names;
}

uint64_t Archive::sizeOf(const std::string &name) const {
  zip_stat_t status;
  if (zip_stat(handle.get(), (folder + name).c_str(), 0, &status) != 0)
    fail("the archive lacks the record '{}'", name);
  return status.size;
}

void Archive::readInto(const std::string &name, std::span<char> bytes) const {
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen(handle.get(), (folder + name).c_str(), 0), zip_fclose);
  if (!file)
    fail("cannot read the record '{}': {}", name, zip_strerror(handle.get()));
  // libzip checks the CRC when a read meets the end.
  char beyond = 0;
  if (zip_fread(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes) ||
      zip_fread(file.get(), &beyond, 1) != 0)
    fail("the record '{}' is damaged: {}", name,
         zip_error_code_zip(zip_file_get_error(file.get())) == ZIP_ER_OK
             ? "its size is wrong"
             : zip_file_strerror(file.get()));
}

std::string Archive::read(const std::string &name) const {
  uint64_t size = sizeOf(name);
  if (size > maxTextBytes)
    fail("the record '{}' has {} bytes; the limit is {}", name, size, maxTextBytes);
  std::string bytes(size, '\0');
  readInto(name, bytes);
  return bytes;
}

} // namespace fusejit
