// A register tile: every accumulator stays in a register for the whole depth. Each step loads one
// row of b, and multiplies it by one broadcast element of each row of a.

#include "Emitter.h"

#include <fmt/format.h>
#include <llvm/IR/Module.h>

namespace fusejit::emit {

std::string Tile::name() const {
  return fmt::format("tile_{}_{}x{}{}{}{}{}", toString(dtype), rows, columns,
                     dense ? "" : "_strided", hasRowOffsets ? "_offsets" : "",
                     hasRuns ? "_runs" : "", chains > 1 ? fmt::format("_{}_chains", chains) : "");
}

llvm::Function *declareTile(llvm::Module &module, const Tile &tile) {
  Builder builder(module.getContext());
  llvm::Type *pointer = builder.getPtrTy();
  llvm::Type *index = builder.getInt64Ty();
  std::vector parameters{pointer, index, index, pointer, index, pointer,
                         index,   index, index, pointer, index};
  if (tile.hasRowOffsets || tile.hasRuns)
    parameters.insert(parameters.end(), {pointer, index, index, index});
  auto *type = llvm::FunctionType::get(builder.getVoidTy(), parameters, /*isVarArg=*/false);
  return llvm::cast<llvm::Function>(module.getOrInsertFunction(tile.name(), type).getCallee());
}

void emitTile(llvm::Module &module, const Tile &tile, const Target &target) {
  llvm::Function *function = declareTile(module, tile);
  Builder builder(llvm::BasicBlock::Create(module.getContext(), "entry", function));
  enum : uint8_t { A, ARow, ADepth, B, BDepth, C, CRow, Depth, Accumulate, Prefetch, PrefetchStep };
  enum : uint8_t { RowOffsets = PrefetchStep + 1, Runs, ARun, BRun };
  auto argument = [&](unsigned position) -> llvm::Value * {
    if (tile.dense && (position == ADepth || position == BDepth))
      return builder.getInt64(position == ADepth ? 1 : tile.columns);
    return function->getArg(position);
  };
  int lanes = target.lanes(tile.dtype);
  int vectors = tile.columns / lanes;
  llvm::Type *element = typeOf(builder, tile.dtype);
  llvm::Type *vector = typeOf(builder, tile.dtype, lanes);
  auto advance = [&](llvm::Value *pointer, llvm::Value *count, unsigned stride) {
    return builder.CreateGEP(element, pointer, builder.CreateMul(count, argument(stride)));
  };
  auto vectorAt = [&](llvm::Value *row, int column) {
    return builder.CreateConstGEP1_64(vector, row, column);
  };
  auto load = [&](llvm::Type *type, llvm::Value *pointer) {
    return builder.CreateAlignedLoad(type, pointer, llvm::Align());
  };

  Values rowStarts;
  for (int row = 0; row < tile.rows; ++row) {
    llvm::Type *offset = builder.getInt64Ty();
    rowStarts.push_back(
        tile.hasRowOffsets ? builder.CreateGEP(element, argument(A),
                                               load(offset, builder.CreateConstGEP1_64(
                                                                offset, argument(RowOffsets), row)))
                           : advance(argument(A), builder.getInt64(row), ARow));
  }
  int sumsInChain = tile.rows * vectors;
  auto step = [&](const Values &rows, llvm::Value *b, llvm::Value *ahead, llvm::Value *k,
                  llvm::MutableArrayRef<llvm::Value *> sums) {
    Values right;
    for (int column = 0; column < vectors; ++column)
      right.push_back(load(vector, vectorAt(advance(b, k, BDepth), column)));
    // A read, into the second-level cache, of data.
    builder.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder.getPtrTy()},
                            {advance(ahead, k, PrefetchStep), builder.getInt32(0),
                             builder.getInt32(2), builder.getInt32(1)});
    for (int row = 0; row < tile.rows; ++row) {
      llvm::Value *left =
          builder.CreateVectorSplat(lanes, load(element, advance(rows[row], k, ADepth)));
      for (int column = 0; column < vectors; ++column) {
        llvm::Value *&sum = sums[row * vectors + column];
        sum = builder.CreateIntrinsic(llvm::Intrinsic::fma, {vector}, {left, right[column], sum});
      }
    }
  };
  auto multiply = [&](const Values &rows, llvm::Value *b, llvm::Value *ahead, Values sums) {
    auto cover = [&](llvm::Value *begin, llvm::Value *end, int64_t chains) {
      sums = emitLoop(builder, begin, end, builder.getInt64(chains), sums,
                      [&](llvm::Value *k, Values next) {
                        for (int64_t chain = 0; chain < chains; ++chain)
                          step(rows, b, ahead, builder.CreateNSWAdd(k, builder.getInt64(chain)),
                               llvm::MutableArrayRef(next).drop_front(chain * sumsInChain));
                        return next;
                      });
    };
    llvm::Value *split = builder.CreateAnd(argument(Depth), -int64_t{tile.chains});
    cover(builder.getInt64(0), split, tile.chains);
    if (tile.chains > 1)
      cover(split, argument(Depth), 1);
    return sums;
  };
  auto multiplyRun = [&](llvm::Value *run, const Values &sums) {
    Values rows;
    for (llvm::Value *start : rowStarts)
      rows.push_back(advance(start, run, ARun));
    return multiply(
        rows, advance(argument(B), run, BRun),
        advance(argument(Prefetch), builder.CreateMul(run, argument(Depth)), PrefetchStep), sums);
  };
  Values zeros(static_cast<size_t>(tile.chains) * sumsInChain,
               llvm::Constant::getNullValue(vector));
  Values sums = tile.hasRuns ? emitLoop(builder, builder.getInt64(0), argument(Runs),
                                        builder.getInt64(1), zeros, multiplyRun)
                             : multiply(rowStarts, argument(B), argument(Prefetch), zeros);
  for (int i = tile.chains * sumsInChain; i-- > sumsInChain;)
    sums[i - sumsInChain] = builder.CreateFAdd(sums[i - sumsInChain], sums[i]);

  auto storeAll = [&](bool accumulate) {
    for (int row = 0; row < tile.rows; ++row)
      for (int column = 0; column < vectors; ++column) {
        llvm::Value *address = vectorAt(advance(argument(C), builder.getInt64(row), CRow), column);
        llvm::Value *sum = sums[row * vectors + column];
        builder.CreateAlignedStore(accumulate ? builder.CreateFAdd(sum, load(vector, address))
                                              : sum,
                                   address, llvm::Align());
      }
    builder.CreateRetVoid();
  };
  emitIf(builder, builder.CreateIsNotNull(argument(Accumulate)), [&] { storeAll(true); });
  storeAll(false);
}

} // namespace fusejit::emit
