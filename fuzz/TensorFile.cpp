// The input is a .npy file, or else a safetensors file without the length of its header, which
// ends at the first line break.

#include "Harness.h"

#include "fusejit/Support/Check.h"
#include "fusejit/Support/TensorFile.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace fusejit;

namespace {

std::filesystem::path fileOf(std::string_view bytes) {
  static const int file = memfd_create("tensors", 0);
  require(pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes) &&
              ftruncate(file, std::ssize(bytes)) == 0,
          "a file in memory can be written");
  return fmt::format("/proc/self/fd/{}", file);
}

/// The sanitizer sees any element that lies outside the tensor's memory.
void readElements(const Tensor &tensor) {
  copyElements(tensor, Tensor::empty(tensor.dtype, tensor.sizes));
}

} // namespace

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  std::string bytes(data, size);
  // Other inputs go to both readers as they are.
  if (bytes.starts_with('{')) {
    uint64_t length = std::min(bytes.find('\n'), size - 1) + 1;
    bytes.insert(0, reinterpret_cast<const char *>(&length), sizeof length);
  }
  std::filesystem::path path = fileOf(bytes);
  fuzz::allowingErrors([&] { readElements(readNpy(path)); });
  fuzz::allowingErrors([&] {
    for (const auto &[name, tensor] : readSafetensors(path))
      readElements(tensor);
  });
  return 0;
}

size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t maxSize, unsigned seed) {
  if (!std::string_view(data, size).starts_with('{'))
    return LLVMFuzzerMutate(data, size, maxSize);
  return fuzz::mutateWith(fuzz::mutateJson, data, size, maxSize, seed);
}
