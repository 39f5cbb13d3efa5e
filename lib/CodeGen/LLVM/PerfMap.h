#pragma once

#include <llvm/Support/MemoryBufferRef.h>

#include <string>

namespace fusejit::emit {

/// The bytes of code in an object file.
uint64_t codeSizeOf(llvm::MemoryBufferRef object);

/// Tells perf the name of some generated code, through the file that it looks for.
void addToPerfMap(const std::string &name, uint64_t address, uint64_t size);

} // namespace fusejit::emit
