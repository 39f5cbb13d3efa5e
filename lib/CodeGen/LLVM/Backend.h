#pragma once

#include "fusejit/Support/Target.h"

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/CodeGen.h>

#include <memory>

namespace llvm {
class TargetMachine;
}

namespace fusejit::emit {

void initializeHostBackend();

/// One LLVM module on its way to machine code. It shares nothing with any other, so that threads
/// can compile side by side and everything is freed at the end.
class Backend {
public:
  explicit Backend(const Target &target);
  ~Backend();

  llvm::Module &module() { return unit; }
  /// Bytes that hold all that decides what optimize() and generate() will make of the module.
  std::string describe() const;
  /// Verifies the module and cleans it up. The vectors are already explicit, so that is little.
  void optimize();
  std::string generate(llvm::CodeGenFileType format);

private:
  llvm::LLVMContext context;
  llvm::Module unit;
  std::unique_ptr<llvm::TargetMachine> machine;
};

} // namespace fusejit::emit
