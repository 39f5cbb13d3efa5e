#include "fusejit/Runtime/NativeSteps.h"

#include "fusejit/IR/Primitives.h"

#include <algorithm>

namespace fusejit {
namespace {

/// Below this, waking a second thread costs more than it saves.
constexpr int64_t bytesPerTask = 1 << 18;

} // namespace

void joinPieces(InputRange pieces, const TensorView &result, size_t dim, bool stacks,
                Threads &threads) {
  int64_t elementBytes = byteSize(result.dtype);
  auto tasks = static_cast<int>(
      std::clamp<int64_t>(result.numel() * elementBytes / bytesPerTask, 1, threads.count()));
  TensorView part = result;
  if (stacks) {
    part.strides = {};
    for (size_t i = 0; i < result.rank(); ++i)
      if (i != dim)
        part.strides.append(result.strides[i]);
  }
  threads.run(tasks, [&](int task) {
    TensorView own = part;
    int64_t position = 0;
    for (const TensorView &piece : pieces) {
      // A piece belongs to the task whose share of the result it starts in.
      if (position * tasks / result.sizes[dim] == task) {
        own.sizes = piece.sizes;
        own.data = result.as<char>() + position * result.strides[dim] * elementBytes;
        copyElements(piece, own);
      }
      position += stacks ? 1 : piece.sizes[dim];
    }
  });
}

NativeStep nativeStepFor(const Node &node) {
  bool stacks = node.is(kinds::varStack);
  if (!stacks && !node.is(kinds::varConcat))
    internalError("{} is neither fused nor a native step", node.kind());
  return [stacks, dim = node.integer("dim")](InputRange inputs, OutputRange outputs,
                                             Threads &threads) {
    joinPieces(inputs, outputs.front(), dim, stacks, threads);
  };
}

} // namespace fusejit
