#include "PerfMap.h"

#include <fmt/format.h>
#include <llvm/Object/ObjectFile.h>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace fusejit::emit {

uint64_t codeSizeOf(llvm::MemoryBufferRef object) {
  uint64_t size = 0;
  if (auto file = llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile(object)))
    for (const llvm::object::SectionRef &section : (*file)->sections())
      size += section.isText() ? section.getSize() : 0;
  return size;
}

void addToPerfMap(const std::string &name, uint64_t address, uint64_t size) {
  // The name is easy to guess, so a link in its place is not followed.
  int file = open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
                  O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0)
    return;
  std::string line = fmt::format("{:x} {:x} {}\n", address, size, name);
  std::ignore = write(file, line.data(), line.size());
  close(file);
}

} // namespace fusejit::emit
