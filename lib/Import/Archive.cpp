#include "Archive.h"

#include "fusejit/Support/Check.h"

#include <libdeflate.h>
#include <zip.h>

#include <optional>
#include <utility>

namespace fusejit {
namespace {

/// Bounds the memory that a small compressed record can claim.
constexpr uint64_t maxTextBytes = uint64_t{64} << 20;

/// `create` makes the source, or sets the error that it is given.
template <typename Create>
zip_t *openZip(Create create) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t *source = create(&error);
  if (zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr)
    return archive;
  zip_source_free(source);
  std::string reason = zip_error_code_zip(&error) == ZIP_ER_NOZIP ? "its directory is missing"
                                                                  : zip_error_strerror(&error);
  zip_error_fini(&error);
  fail("the zip archive is truncated or damaged: {}", reason);
}

uint64_t sizeOrZero(const std::filesystem::path &path) {
  std::error_code error;
  uint64_t size = std::filesystem::file_size(path, error);
  return error ? 0 : size;
}

/// Small enough to be still in the cache for its CRC.
constexpr size_t pieceBytes = 128 << 10;

/// Reads an uncompressed record and gives its CRC, or nothing if a read fails. libzip's own CRC
/// takes longer than the reading, but covers only what is read in order. So the first byte is read
/// late.
std::optional<uint32_t> readStored(zip_file_t *file, std::span<char> bytes) {
  auto read = [&](size_t begin, size_t end) {
    return zip_fseek(file, static_cast<zip_int64_t>(begin), SEEK_SET) == 0 &&
           std::cmp_equal(zip_fread(file, &bytes[begin], end - begin), end - begin);
  };
  if (!read(1, pieceBytes) || !read(0, 1))
    return std::nullopt;
  uint32_t crc = libdeflate_crc32(0, bytes.data(), pieceBytes);
  for (size_t begin = pieceBytes; begin < bytes.size(); begin += pieceBytes) {
    size_t end = std::min(begin + pieceBytes, bytes.size());
    if (!read(begin, end))
      return std::nullopt;
    crc = libdeflate_crc32(crc, &bytes[begin], end - begin);
  }
  return crc;
}

} // namespace

Archive::Archive(const std::filesystem::path &path)
    : Archive(openZip([&](zip_error_t *error) {
                return zip_source_file_create(path.c_str(), 0, -1, error);
              }),
              sizeOrZero(path)) {}

Archive::Archive(std::span<const char> bytes)
    : Archive(openZip([&](zip_error_t *error) {
                return zip_source_buffer_create(bytes.data(), bytes.size(), 0, error);
              }),
              bytes.size()) {}

Archive::Archive(zip *opened, uint64_t fileBytes) : handle(opened, zip_discard) {
  expansion.grant(maxYield * fileBytes);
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

std::string Archive::listing() const {
  std::string text;
  zip_stat_t status;
  for (zip_uint64_t index = 0; zip_stat_index(handle.get(), index, 0, &status) == 0; ++index)
    text += fmt::format("{} {} {}\n", status.name, status.size, status.crc);
  return text;
}

uint64_t Archive::sizeOf(const std::string &name) const {
  zip_stat_t status;
  if (zip_stat(handle.get(), (folder + name).c_str(), 0, &status) != 0)
    fail("the archive lacks the record '{}'", name);
  return status.size;
}

uint64_t Archive::claim(const std::string &name) const {
  uint64_t size = sizeOf(name);
  withPlace(name, [&] { expansion.spend(size); });
  return size;
}

void Archive::readInto(const std::string &name, std::span<char> bytes) const {
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen(handle.get(), (folder + name).c_str(), 0), zip_fclose);
  if (!file)
    fail("cannot read the record '{}': {}", name, zip_strerror(handle.get()));
  zip_stat_t status;
  if (bytes.size() > pieceBytes &&
      zip_stat(handle.get(), (folder + name).c_str(), 0, &status) == 0 &&
      status.comp_method == ZIP_CM_STORE && status.comp_size == bytes.size()) {
    if (std::optional<uint32_t> crc = readStored(file.get(), bytes); crc != status.crc)
      fail("the record '{}' is damaged: {}", name,
           crc ? "CRC error" : zip_file_strerror(file.get()));
    return;
  }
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
  std::string bytes(claim(name), '\0');
  readInto(name, bytes);
  return bytes;
}

} // namespace fusejit
