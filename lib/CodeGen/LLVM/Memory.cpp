// Loads and stores. Callers' tensors may have any alignment, and nothing outside them is touched.

#include "Emitter.h"

#include <bit>

namespace fusejit::emit {
namespace {

constexpr llvm::Align unaligned;

/// A short stride, as one run of memory that holds all the lanes.
struct Window {
  /// From the first lane to the start of the run.
  int64_t start;
  /// For each lane, its place in the run.
  llvm::SmallVector<int> places;
  /// The elements that are some active lane's, or that lie between two such.
  llvm::Value *mask;
};

std::optional<Window> windowFor(Builder &builder, unsigned lanes, llvm::Value *stride,
                                llvm::Value *active) {
  const auto *constant = llvm::dyn_cast<llvm::ConstantInt>(stride);
  int64_t step = constant ? constant->getSExtValue() : 0;
  if (step == 0 || std::abs(step) > kernel::widestShuffledStride)
    return std::nullopt;
  auto size = static_cast<int64_t>(std::bit_ceil<uint64_t>(lanes * std::abs(step)));
  Window window{step > 0 ? 0 : 1 - size};
  for (int64_t lane = 0; lane < lanes; ++lane)
    window.places.push_back(static_cast<int>(lane * step - window.start));
  llvm::Value *count = builder.getInt64(lanes);
  if (active)
    count = builder.CreateSelect(builder.CreateICmpSLT(active, count), active, count);
  llvm::Value *length =
      builder.CreateSub(builder.CreateMul(count, builder.getInt64(std::abs(step))),
                        builder.getInt64(std::abs(step) - 1));
  window.mask = step > 0 ? emitMask(builder, size, length)
                         : builder.CreateNot(emitMask(
                               builder, size, builder.CreateSub(builder.getInt64(size), length)));
  return window;
}

bool isConstant(const llvm::Value *value, int64_t number) {
  const auto *constant = llvm::dyn_cast<llvm::ConstantInt>(value);
  return constant && constant->getSExtValue() == number;
}

llvm::Value *laneNumbers(llvm::Type *element, unsigned lanes) {
  llvm::SmallVector<llvm::Constant *> numbers;
  for (unsigned lane = 0; lane < lanes; ++lane)
    numbers.push_back(llvm::ConstantInt::get(element, lane));
  return llvm::ConstantVector::get(numbers);
}

/// Early releases of LLVM 22 merge a truncation into a masked store, and if only one lane is active
/// then store it at its width before the truncation. A fence takes no instruction, and keeps the
/// two apart. Only AVX-512 has such stores, and its vectors have at least 64 bits.
llvm::Value *keepTruncationApart(Builder &builder, llvm::Value *value) {
  llvm::Type *type = value->getType();
  unsigned bits = lanesOf(type) * type->getScalarSizeInBits();
  if (!type->isIntOrIntVectorTy() || type->getScalarSizeInBits() == 64 || bits < 64)
    return value;
  llvm::Type *floats = llvm::FixedVectorType::get(builder.getFloatTy(), bits / 32);
  return builder.CreateBitCast(
      builder.CreateArithmeticFence(builder.CreateBitCast(value, floats), floats), type);
}

} // namespace

llvm::Value *emitSteps(Builder &builder, unsigned lanes, llvm::Value *step) {
  return builder.CreateMul(laneNumbers(builder.getInt64Ty(), lanes),
                           builder.CreateVectorSplat(lanes, step));
}

llvm::Value *emitMask(Builder &builder, unsigned lanes, llvm::Value *count) {
  // Only tails are masked, and they are short.
  llvm::Value *limit =
      count ? builder.CreateTrunc(count, builder.getInt32Ty()) : builder.getInt32(lanes);
  return builder.CreateICmpSLT(laneNumbers(builder.getInt32Ty(), lanes),
                               builder.CreateVectorSplat(lanes, limit));
}

Values emitTranspose(Builder &builder, Values rows) {
  auto size = static_cast<int>(rows.size());
  // Each round swaps one bit of the row number with the same bit of the lane number.
  for (int bit = 1; bit < size; bit *= 2) {
    llvm::SmallVector<int> low;
    llvm::SmallVector<int> high;
    for (int lane = 0; lane < size; ++lane) {
      low.push_back(lane & bit ? size + lane - bit : lane);
      high.push_back(low.back() + bit);
    }
    for (int row = 0; row < size; ++row)
      if (!(row & bit))
        std::tie(rows[row], rows[row + bit]) =
            std::pair(builder.CreateShuffleVector(rows[row], rows[row + bit], low),
                      builder.CreateShuffleVector(rows[row], rows[row + bit], high));
  }
  return rows;
}

llvm::Value *emitGather(Builder &builder, llvm::Type *type, llvm::Value *base, llvm::Value *offsets,
                        llvm::Value *active) {
  return builder.CreateMaskedGather(type, builder.CreateGEP(type->getScalarType(), base, offsets),
                                    unaligned, emitMask(builder, lanesOf(type), active),
                                    llvm::Constant::getNullValue(type));
}

llvm::Value *emitLoad(Builder &builder, llvm::Type *type, llvm::Value *pointer, llvm::Value *stride,
                      llvm::Value *active) {
  unsigned lanes = lanesOf(type);
  llvm::Type *element = type->getScalarType();
  if (lanes == 1 || (isConstant(stride, 1) && !active))
    return builder.CreateAlignedLoad(type, pointer, unaligned);
  if (isConstant(stride, 0))
    return builder.CreateVectorSplat(lanes, builder.CreateAlignedLoad(element, pointer, unaligned));
  auto window = windowFor(builder, lanes, stride, active);
  if (!window)
    return emitGather(builder, type, pointer, emitSteps(builder, lanes, stride), active);
  llvm::Type *whole = llvm::FixedVectorType::get(element, lanesOf(window->mask->getType()));
  llvm::Value *run =
      builder.CreateMaskedLoad(whole, builder.CreateConstGEP1_64(element, pointer, window->start),
                               unaligned, window->mask, llvm::Constant::getNullValue(whole));
  return builder.CreateShuffleVector(run, window->places);
}

void emitStore(Builder &builder, llvm::Value *value, llvm::Value *pointer, llvm::Value *stride,
               llvm::Value *active) {
  unsigned lanes = lanesOf(value->getType());
  llvm::Type *element = value->getType()->getScalarType();
  if (lanes == 1 || (isConstant(stride, 1) && !active)) {
    builder.CreateAlignedStore(value, pointer, unaligned);
    return;
  }
  auto window = windowFor(builder, lanes, stride, active);
  if (!window) {
    builder.CreateMaskedScatter(
        value, builder.CreateGEP(element, pointer, emitSteps(builder, lanes, stride)), unaligned,
        emitMask(builder, lanes, active));
    return;
  }
  unsigned size = lanesOf(window->mask->getType());
  llvm::SmallVector<int> sources(size, llvm::PoisonMaskElem);
  llvm::SmallVector<llvm::Constant *> owned(size, builder.getFalse());
  for (unsigned lane = 0; lane < lanes; ++lane) {
    sources[window->places[lane]] = static_cast<int>(lane);
    owned[window->places[lane]] = builder.getTrue();
  }
  llvm::Value *run = builder.CreateShuffleVector(value, sources);
  bool mayHaveOneLane = active && (!llvm::isa<llvm::Constant>(active) || isConstant(active, 1));
  builder.CreateMaskedStore(mayHaveOneLane ? keepTruncationApart(builder, run) : run,
                            builder.CreateConstGEP1_64(element, pointer, window->start), unaligned,
                            builder.CreateAnd(window->mask, llvm::ConstantVector::get(owned)));
}

} // namespace fusejit::emit
