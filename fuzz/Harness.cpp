#include "Harness.h"

#include "fusejit/IR/Text.h"
#include "fusejit/Import/Import.h"
#include "fusejit/Support/Allocator.h"
#include "fusejit/Support/Error.h"

#include <libdeflate.h>

#include <cstdlib>

namespace fusejit::fuzz {
namespace {

void *allocateSmall(size_t bytes) {
  constexpr size_t mostBytes = 16 << 20;
  void *data = nullptr;
  return bytes <= mostBytes && posix_memalign(&data, tensorAlignment, bytes) == 0 ? data : nullptr;
}

std::string littleEndian(uint64_t value, size_t width) {
  return {reinterpret_cast<const char *>(&value), width};
}

/// Written by hand, since libzip's writer would take most of a run.
std::string zipOf(const std::map<std::string, std::string_view> &records) {
  auto zeros = [](size_t count) { return std::string(count, '\0'); };
  std::string files;
  std::string directory;
  for (const auto &[record, bytes] : records) {
    std::string name = "model/" + record;
    // The version, then no flags, compression or date, and in the end no extra field.
    std::string header = littleEndian(20, 2) + zeros(8) +
                         littleEndian(libdeflate_crc32(0, bytes.data(), bytes.size()), 4) +
                         littleEndian(bytes.size(), 4) + littleEndian(bytes.size(), 4) +
                         littleEndian(name.size(), 2) + zeros(2);
    directory += "PK\1\2" + zeros(2) + header + zeros(10) + littleEndian(files.size(), 4) + name;
    files += "PK\3\4" + header + name;
    files += bytes;
  }
  return files + directory + "PK\5\6" + zeros(4) + littleEndian(records.size(), 2) +
         littleEndian(records.size(), 2) + littleEndian(directory.size(), 4) +
         littleEndian(files.size(), 4) + zeros(2);
}

} // namespace

void allowingErrors(const std::function<void()> &body) {
  static const auto allocator = std::make_shared<const Allocator>(
      Allocator{allocateSmall, [](void *data, size_t /*bytes*/) { std::free(data); }});
  AllocatorScope scope(allocator);
  try {
    body();
  } catch (const InternalError &) {
    throw;
  } catch (const Error &) {
    return;
  }
}

void importAndPrint(const ModelBytes &model) {
  allowingErrors([&] {
    Provenance provenance;
    Program program = importModel("model", &model, provenance);
    for (const auto &[name, function] : program.functions)
      print(*function.graph);
  });
}

void importRecords(const std::map<std::string, std::string_view> &records) {
  importAndPrint({zipOf(records)});
}

std::string mutateBytes(std::string bytes) {
  constexpr size_t room = 32;
  size_t size = bytes.size();
  bytes.resize(size + room);
  bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
  return bytes;
}

size_t mutateWith(std::string (*mutate)(std::string_view, Random &), char *data, size_t size,
                  size_t maxSize, unsigned seed) {
  Random random(seed);
  if (random() % 8 == 0)
    return LLVMFuzzerMutate(data, size, maxSize);
  return mutate({data, size}, random).copy(data, maxSize);
}

} // namespace fusejit::fuzz
