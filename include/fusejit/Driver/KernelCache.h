#pragma once

#include "fusejit/CodeGen/LLVM/Jit.h"
#include "fusejit/Runtime/Compiler.h"

#include <atomic>

namespace fusejit {

/// Compiles each distinct group once, for as long as some plan uses its kernel. One thread at a
/// time may call compile().
class KernelCache : public Compiler {
public:
  explicit KernelCache(const Target &target, CacheOptions cache = {.folder = ""})
      : target(target), cache(std::move(cache)) {}

  std::vector<std::shared_ptr<const CompiledKernel>> compile(std::span<const Graph *const> groups,
                                                             const Assumptions &assumptions,
                                                             Threads &threads) override;
  NativeStep stepFor(const Node &native) const override;
  int64_t compiledCount() const { return compiled; }
  /// How many of those came from the cache on disk.
  int64_t cachedCount() const { return cached; }

  /// Told, on any thread but one at a time, how many of a plan's new kernels are ready.
  std::function<void(size_t done, size_t total)> onProgress;

private:
  Target target;
  CacheOptions cache;
  std::optional<Jit> jit;
  /// By the group's anonymous text.
  std::unordered_map<std::string, std::weak_ptr<const CompiledKernel>> kernels;
  std::atomic<int64_t> compiled = 0, cached = 0;
};

} // namespace fusejit
