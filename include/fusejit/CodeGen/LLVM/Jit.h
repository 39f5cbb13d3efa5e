#pragma once

#include "fusejit/CodeGen/Schedule/Kernel.h"
#include "fusejit/Support/CacheOptions.h"
#include "fusejit/Support/KernelFunction.h"
#include "fusejit/Support/Target.h"

#include <memory>

namespace fusejit {

/// Turns kernel IR into machine code in this process. Any number of threads may use it at once.
class Jit {
public:
  /// The target must run on this CPU.
  explicit Jit(const Target &target, const CacheOptions &cache = {.folder = ""});

  /// The code lives as long as the pointer does, which may be longer than the Jit. Its symbol is
  /// "fusejit_", then `label`, and then a part of its digest.
  std::shared_ptr<const KernelFunction> compile(const kernel::Kernel &kernel,
                                                std::string_view label = "kernel") const;
  /// How many kernels came from the cache on disk.
  int64_t cacheHits() const;

private:
  class Session;
  std::shared_ptr<Session> session;
};

/// The kernel as optimised LLVM IR, with the tile functions that it calls.
std::string printLlvm(const kernel::Kernel &kernel, const Target &target);
/// The same as assembly. LLVM's back end for the target must be linked in and initialised, as the
/// host's always is.
std::string printAssembly(const kernel::Kernel &kernel, const Target &target);

} // namespace fusejit
