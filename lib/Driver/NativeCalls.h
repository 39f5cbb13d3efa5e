#pragma once

#include "fusejit/Ops/Native.h"
#include "fusejit/Runtime/Ranges.h"
#include "fusejit/Runtime/Threads.h"

namespace fusejit {

inline NativeCall nativeCallOn(Threads &threads) {
  return {threads.count(), [&threads](int tasks, const std::function<void(int)> &task) {
            threads.run(tasks, task);
          }};
}

template <typename View>
std::vector<Tensor> borrowAll(SlotRange<View> views) {
  std::vector<Tensor> tensors;
  tensors.reserve(views.size());
  for (const TensorView &view : views)
    tensors.push_back({view});
  return tensors;
}

} // namespace fusejit
