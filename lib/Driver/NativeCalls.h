#pragma once

#include "fusejit/Ops/Native.h"
#include "fusejit/Runtime/Threads.h"

namespace fusejit {

inline NativeCall nativeCallOn(Threads &threads) {
  return {threads.count(), [&threads](int tasks, const std::function<void(int)> &task) {
            threads.run(tasks, task);
          }};
}

} // namespace fusejit
