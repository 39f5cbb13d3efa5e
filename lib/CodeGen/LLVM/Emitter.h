#pragma once

#include "fusejit/CodeGen/Schedule/Kernel.h"
#include "fusejit/Support/Target.h"

#include <llvm/IR/IRBuilder.h>

#include <set>

namespace fusejit::emit {

using Builder = llvm::IRBuilder<>;
using Values = llvm::SmallVector<llvm::Value *>;

/// One register tile of a matmul. Each is a function of its own, which all kernels share.
struct Tile {
  DType dtype;
  int rows, columns;
  /// Whether both operands are contiguous along the depth, which saves two registers.
  bool dense;
  /// Whether it takes TileMultiply's rowOffsets, and its runs.
  bool hasRowOffsets, hasRuns;
  int chains;

  std::string name() const;
  auto operator<=>(const Tile &) const = default;
};

/// Adds the KernelFunction `name`, and returns the tiles that it calls.
std::set<Tile> emitKernel(llvm::Module &module, const std::string &name,
                          const kernel::Kernel &kernel, const Target &target);

/// Its parameters are those of kernel::TileMultiply: a, its two strides, b, its stride, c, its
/// stride, depth, accumulate, and the pointer to prefetch with its step.
llvm::Function *declareTile(llvm::Module &module, const Tile &tile);
void emitTile(llvm::Module &module, const Tile &tile, const Target &target);

/// Operands have the result's width.
llvm::Value *emitCompute(Builder &builder, const Target &target, ScalarOp op,
                         llvm::ArrayRef<llvm::Value *> operands, DType from, DType to);
llvm::Value *emitLookup(Builder &builder, llvm::ArrayRef<float> table, llvm::Value *index);
/// The names and addresses of the library functions that emitCompute calls.
std::vector<std::pair<std::string, void *>> libraryFunctions();

/// `active` counts the lanes that take part, or is null for all. The type is that in memory.
llvm::Value *emitLoad(Builder &builder, llvm::Type *type, llvm::Value *pointer, llvm::Value *stride,
                      llvm::Value *active);
llvm::Value *emitGather(Builder &builder, llvm::Type *type, llvm::Value *base, llvm::Value *offsets,
                        llvm::Value *active);
void emitStore(Builder &builder, llvm::Value *value, llvm::Value *pointer, llvm::Value *stride,
               llvm::Value *active);
/// The columns of a square whose side is a power of two.
Values emitTranspose(Builder &builder, Values rows);
/// True in the first `count` lanes, or in all if `count` is null.
llvm::Value *emitMask(Builder &builder, unsigned lanes, llvm::Value *count);
/// Lane l is l * step.
llvm::Value *emitSteps(Builder &builder, unsigned lanes, llvm::Value *step);

/// Bool is i1, and bfloat16 is its bits.
llvm::Type *typeOf(Builder &builder, DType dtype, unsigned lanes = 1);
inline unsigned lanesOf(const llvm::Type *type) {
  const auto *vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return vector ? vector->getNumElements() : 1;
}

/// Emits `for (i = begin; i < end; i += step)`. `body` takes i and the carried values, and returns
/// their next ones. The result is their last.
Values emitLoop(Builder &builder, llvm::Value *begin, llvm::Value *end, llvm::Value *step,
                const Values &initial,
                llvm::function_ref<Values(llvm::Value *, const Values &)> body);
/// Emits `if (condition) body();`.
void emitIf(Builder &builder, llvm::Value *condition, llvm::function_ref<void()> body);
llvm::BasicBlock *newBlock(Builder &builder, const char *name);

} // namespace fusejit::emit
