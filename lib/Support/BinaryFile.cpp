#include "fusejit/Support/BinaryFile.h"

#include "fusejit/Support/Check.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

namespace fusejit {
namespace {

std::string lastSystemError() { return std::generic_category().message(errno); }

/// Renaming would replace a link, where the caller means to write through it.
std::filesystem::path targetOf(const std::filesystem::path &path) {
  try {
    std::filesystem::path target = std::filesystem::weakly_canonical(path);
    while (is_symlink(target))
      target = weakly_canonical(target.parent_path() / read_symlink(target));
    return target;
  } catch (const std::filesystem::filesystem_error &error) {
    fail("cannot write the file: {}", error.code().message());
  }
}

/// Nobody who could not read `old` can read the new file, at any time.
bool createWithAccessOf(const struct stat &old, const std::filesystem::path &path) {
  int file = open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0)
    return false;
  bool keepsGroup =
      fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, geteuid(), old.st_gid) == 0;
  fchmod(file, old.st_mode & (S_IRWXU | (keepsGroup ? S_IRWXG : 0) | S_IRWXO));
  close(file);
  return true;
}

} // namespace

BinaryReader::BinaryReader(const std::filesystem::path &path) {
  std::error_code error;
  unread = std::filesystem::file_size(path, error);
  if (error)
    fail("cannot read the file: {}", error.message());
  stream.open(path, std::ios::binary);
  if (!stream)
    fail("cannot read the file: {}", lastSystemError());
}

std::string BinaryReader::readBytes(uint64_t count) {
  checkRemaining(count);
  std::string bytes(count, '\0');
  readInto(bytes.data(), count);
  return bytes;
}

uint64_t BinaryReader::readUnsigned(size_t width) {
  checkRemaining(width);
  uint64_t value = 0;
  readInto(reinterpret_cast<char *>(&value), width);
  return value;
}

Tensor BinaryReader::readTensor(DType dtype, const Dims &sizes) {
  int64_t bytes = checkedByteSize(dtype, sizes);
  checkRemaining(bytes);
  Tensor tensor = Tensor::empty(dtype, sizes);
  readInto(tensor.as<char>(), bytes);
  if (dtype == DType::Bool)
    for (uint8_t &element : std::span(tensor.as<uint8_t>(), bytes))
      element = element != 0;
  return tensor;
}

void BinaryReader::checkRemaining(uint64_t count) const {
  if (count > unread)
    fail("the file is truncated: {} more bytes are needed, but {} are left", count, unread);
}

void BinaryReader::readInto(char *destination, uint64_t count) {
  if (!stream.read(destination, static_cast<std::streamsize>(count)))
    fail("cannot read the file: {}", stream.eof() ? "it shrank while open" : lastSystemError());
  unread -= count;
}

BinaryWriter::BinaryWriter(const std::filesystem::path &path) : destination(targetOf(path)) {
  std::random_device random;
  temporary = destination.parent_path() / fmt::format(".fusejit-{:08x}{:08x}", random(), random());
  if (struct stat old; stat(destination.c_str(), &old) == 0) {
    if (!S_ISREG(old.st_mode))
      fail("cannot write the file: it exists and is not a regular file");
    if (access(destination.c_str(), W_OK) != 0 || !createWithAccessOf(old, temporary))
      fail("cannot write the file: {}", lastSystemError());
  }
  stream.open(temporary, std::ios::binary);
  checkStream();
}

BinaryWriter::~BinaryWriter() {
  std::error_code ignored;
  std::filesystem::remove(temporary, ignored);
}

void BinaryWriter::writeBytes(std::string_view bytes) {
  stream << bytes;
  checkStream();
}

void BinaryWriter::writeUnsigned(uint64_t value, size_t width) {
  writeBytes({reinterpret_cast<const char *>(&value), width});
}

void BinaryWriter::writeTensor(const Tensor &tensor) {
  Tensor dense = tensor.contiguous();
  writeBytes({dense.as<char>(), static_cast<size_t>(checkedByteSize(dense.dtype, dense.sizes))});
}

void BinaryWriter::commit() {
  stream.close();
  checkStream();
  std::error_code error;
  std::filesystem::rename(temporary, destination, error);
  if (error)
    fail("cannot write the file: {}", error.message());
}

void BinaryWriter::checkStream() const {
  if (!stream)
    fail("cannot write the file: {}", lastSystemError());
}

} // namespace fusejit
