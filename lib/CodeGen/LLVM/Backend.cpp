#include "Backend.h"

#include "fusejit/Support/Check.h"

#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Scalar.h>

#include <mutex>

namespace fusejit::emit {

void initializeHostBackend() {
  static std::once_flag once;
  std::call_once(once, [] {
    // By default LLVM prints and ends the process. These handlers are those of our own copy of it.
    llvm::install_fatal_error_handler(
        [](void *, const char *reason, bool) { internalError("LLVM: {}", reason); });
    llvm::install_bad_alloc_error_handler(
        [](void *, const char *, bool) { throw std::bad_alloc(); });
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
}

Backend::Backend(const Target &target) : unit("fusejit", context) {
  initializeHostBackend();
  context.setDiagnosticHandlerCallBack([](const llvm::DiagnosticInfo *diagnostic, void *) {
    if (diagnostic->getSeverity() != llvm::DS_Error)
      return;
    std::string text;
    llvm::raw_string_ostream stream(text);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    diagnostic->print(printer);
    internalError("LLVM: {}", text);
  });
  bool arm = target.isa == Target::Isa::Neon;
  llvm::Triple triple(arm ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu");
  std::string problem;
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!backend)
    fail("this build cannot generate code for {}", target.name);
  bool avx512 = target.isa == Target::Isa::Avx512;
  // With VBMI, a strided load of bytes is one instruction.
  static const bool hasVbmi = llvm::sys::getHostCPUFeatures().lookup("avx512vbmi");
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  machine.reset(backend->createTargetMachine(triple,
                                             arm      ? "generic"
                                             : avx512 ? "x86-64-v4"
                                                      : "x86-64-v3",
                                             avx512 && hasVbmi ? "+avx512vbmi" : "", options,
                                             llvm::Reloc::PIC_, llvm::CodeModel::Small));
  unit.setTargetTriple(triple);
  unit.setDataLayout(machine->createDataLayout());
}

Backend::~Backend() = default;

std::string Backend::describe() const {
  std::string text =
      fmt::format("fusejit {}, LLVM {}, {} {}\n", FUSEJIT_VERSION, LLVM_VERSION_STRING,
                  machine->getTargetCPU().str(), machine->getTargetFeatureString().str());
  llvm::raw_string_ostream stream(text);
  llvm::WriteBitcodeToFile(unit, stream);
  return text;
}

void Backend::optimize() {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(unit, &stream))
    internalError("invalid LLVM IR: {}", problems);
  for (llvm::Function &function : unit) {
    if (function.isIntrinsic())
      continue;
    function.setDoesNotThrow();
    function.addFnAttr("min-legal-vector-width", "512");
    function.addFnAttr("prefer-vector-width", "512");
  }
  llvm::legacy::PassManager passes;
  for (llvm::Pass *pass : std::initializer_list<llvm::Pass *>{
           llvm::createEarlyCSEPass(), llvm::createCFGSimplificationPass(), llvm::createLICMPass()})
    passes.add(pass);
  passes.run(unit);
}

std::string Backend::generate(llvm::CodeGenFileType format) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  require(!machine->addPassesToEmitFile(passes, stream, nullptr, format),
          "LLVM writes this format");
  passes.run(unit);
  return std::string(bytes);
}

} // namespace fusejit::emit
