#pragma once

// Reading and writing files in whole. The caller adds the file's name to any error.

#include "fusejit/Support/Tensor.h"

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace fusejit {

/// Reads a file from front to back. It checks each size against the file before allocating, so a
/// damaged header cannot exhaust memory.
class BinaryReader {
public:
  explicit BinaryReader(const std::filesystem::path &path);

  uint64_t remaining() const { return unread; }
  std::string readBytes(uint64_t count);
  /// Reads a little-endian integer of at most 8 bytes.
  uint64_t readUnsigned(size_t width);
  /// Reads dense row-major elements. Any bool but zero becomes one.
  Tensor readTensor(DType dtype, const Dims &sizes);

private:
  void checkRemaining(uint64_t count) const;
  void readInto(char *destination, uint64_t count);

  std::ifstream stream;
  uint64_t unread = 0;
};

/// Writes to a temporary file, which takes the destination's place on commit() and is otherwise
/// removed.
class BinaryWriter {
public:
  explicit BinaryWriter(const std::filesystem::path &path);
  BinaryWriter(const BinaryWriter &) = delete;
  BinaryWriter &operator=(const BinaryWriter &) = delete;
  ~BinaryWriter();

  void writeBytes(std::string_view bytes);
  /// Writes a little-endian integer of at most 8 bytes.
  void writeUnsigned(uint64_t value, size_t width);
  /// Writes dense row-major elements.
  void writeTensor(const Tensor &tensor);
  void commit();

private:
  void checkStream() const;

  std::filesystem::path destination;
  std::filesystem::path temporary;
  std::ofstream stream;
};

} // namespace fusejit
