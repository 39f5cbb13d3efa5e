#include "Backend.h"
#include "Emitter.h"

#include "fusejit/CodeGen/LLVM/Jit.h"

namespace fusejit {
namespace {

void emitWhole(emit::Backend &backend, const kernel::Kernel &kernel, const Target &target) {
  for (const emit::Tile &tile : emit::emitKernel(backend.module(), "kernel", kernel, target))
    emit::emitTile(backend.module(), tile, target);
  backend.optimize();
}

} // namespace

std::string printLlvm(const kernel::Kernel &kernel, const Target &target) {
  emit::Backend backend(target);
  emitWhole(backend, kernel, target);
  std::string text;
  llvm::raw_string_ostream(text) << backend.module();
  return text;
}

std::string printAssembly(const kernel::Kernel &kernel, const Target &target) {
  emit::Backend backend(target);
  emitWhole(backend, kernel, target);
  return backend.generate(llvm::CodeGenFileType::AssemblyFile);
}

} // namespace fusejit
