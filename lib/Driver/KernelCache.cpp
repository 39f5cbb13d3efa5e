#include "fusejit/Driver/KernelCache.h"

#include "NativeCalls.h"

#include "fusejit/CodeGen/Schedule/Schedule.h"
#include "fusejit/IR/Text.h"
#include "fusejit/Runtime/StepSummary.h"

#include <algorithm>
#include <mutex>

namespace fusejit {
namespace {

std::string labelOf(const Graph &group) {
  std::string label = nameOf(group);
  std::ranges::replace(label, ' ', '_');
  return label;
}

} // namespace

std::vector<std::shared_ptr<const CompiledKernel>>
KernelCache::compile(std::span<const Graph *const> groups, const Assumptions &assumptions,
                     Threads &threads) {
  if (!jit)
    jit.emplace(target, cache);
  // If compiling fails, these are the only owners, and their entries expire.
  std::erase_if(kernels, [](const auto &entry) { return entry.second.expired(); });
  std::vector<std::shared_ptr<const CompiledKernel>> result;
  std::vector<std::pair<const Graph *, CompiledKernel *>> missing;
  for (const Graph *group : groups) {
    auto &known = kernels[print(*group, {.anonymous = true})];
    if (result.emplace_back(known.lock()))
      continue;
    auto fresh = std::make_shared<CompiledKernel>();
    missing.emplace_back(group, fresh.get());
    known = result.back() = fresh;
  }
  std::atomic<size_t> next = 0;
  size_t done = 0;
  std::mutex reporting;
  threads.run(threads.count(), [&](int) {
    for (size_t i = next++; i < missing.size(); i = next++) {
      kernel::Kernel code = kernel::schedule(*missing[i].first, target, assumptions);
      *missing[i].second = {jit->compile(code, labelOf(*missing[i].first)), code.items,
                            code.scratchBytes, code.work};
      ++compiled;
      if (std::scoped_lock lock(reporting); onProgress)
        onProgress(++done, missing.size());
    }
  });
  cached = jit->cacheHits();
  return result;
}

NativeStep KernelCache::stepFor(const Node &native) const {
  return [body = nativeBodyOf(native)](InputRange inputs, OutputRange outputs, Threads &threads) {
    NativeCall call = nativeCallOn(threads);
    call.results = borrowAll(outputs);
    body(call, borrowAll(inputs));
  };
}

} // namespace fusejit
