#pragma once

#include "Budget.h"

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

struct zip;

namespace fusejit {

/// A zip file as PyTorch writes it. All its records are in one folder, which names leave out.
class Archive {
public:
  explicit Archive(const std::filesystem::path &path);
  /// `bytes` must outlive it.
  explicit Archive(std::span<const char> bytes);

  bool has(const std::string &name) const;
  /// The records whose names start with `prefix`, without it.
  std::vector<std::string> namesIn(const std::string &prefix) const;
  uint64_t sizeOf(const std::string &name) const;
  /// The size of a record that is about to be read, which counts towards the limit on what the
  /// archive expands to.
  uint64_t claim(const std::string &name) const;
  /// Reads a whole record, whose size `bytes` must have, and checks its CRC.
  void readInto(const std::string &name, std::span<char> bytes) const;
  /// For source and pickles, whose size is limited.
  std::string read(const std::string &name) const;
  /// The name, size and CRC of each record, which stand for its contents.
  std::string listing() const;

private:
  Archive(zip *opened, uint64_t fileBytes);

  std::unique_ptr<zip, void (*)(zip *)> handle;
  std::string folder;
  mutable Budget expansion{"the archive"};
};

} // namespace fusejit
