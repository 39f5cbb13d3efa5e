// Each ScalarOp as LLVM instructions. No instruction carries a fast-math flag.

#include "Emitter.h"

#include "fusejit/Support/Check.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include <cmath>

// SLEEF's header hides the functions of any instruction set that this file is not compiled for.
// Only their addresses matter here.
// clang-format off
#ifdef __x86_64__
#define FUSEJIT_SLEEF_WIDTHS(X, name, accuracy) \
  X(name##f16_##accuracy##avx512f) X(name##d8_##accuracy##avx512f) \
  X(name##f8_##accuracy##avx2) X(name##d4_##accuracy##avx2)
#else
#define FUSEJIT_SLEEF_WIDTHS(X, name, accuracy) \
  X(name##f4_##accuracy##advsimd) X(name##d2_##accuracy##advsimd)
#endif
#define FUSEJIT_SLEEF(X) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_exp, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_expm1, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_log, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_tanh, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_erf, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_sin, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_cos, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_tan, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_asin, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_acos, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_atan, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_sinh, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_cosh, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_asinh, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_acosh, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_atanh, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_erfc, u15) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_lgamma, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_atan2, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_pow, u10) \
  FUSEJIT_SLEEF_WIDTHS(X, Sleef_fmod, )
// clang-format on
#define FUSEJIT_DECLARE(name) extern "C" void name();
FUSEJIT_SLEEF(FUSEJIT_DECLARE)

namespace fusejit::emit {
namespace {

using llvm::Value;
using Operands = llvm::ArrayRef<Value *>;
using enum ScalarOp;

/// Applies `native` to one hardware vector of each operand at a time.
Value *byNativeVectors(Builder &builder, unsigned width, Operands operands,
                       llvm::function_ref<Value *(Operands)> native) {
  unsigned lanes = lanesOf(operands[0]->getType());
  Values parts;
  for (unsigned first = 0; first < lanes; first += width) {
    llvm::SmallVector<int> picked;
    for (unsigned lane = 0; lane < width; ++lane)
      picked.push_back(static_cast<int>((first + lane) % lanes));
    Values slices;
    for (Value *operand : operands)
      slices.push_back(lanes == 1 ? builder.CreateVectorSplat(width, operand)
                                  : builder.CreateShuffleVector(operand, picked));
    parts.push_back(native(slices));
  }
  if (lanes == 1)
    return builder.CreateExtractElement(parts[0], uint64_t{0});
  return builder.CreateShuffleVector(parts.size() == 1 ? parts[0]
                                                       : llvm::concatenateVectors(builder, parts),
                                     llvm::createSequentialMask(0, lanes, 0));
}

Value *callSleef(Builder &builder, const Target &target, std::string_view function, DType dtype,
                 Operands operands) {
  const char *accuracy = function == "fmod" ? "" : function == "erfc" ? "u15" : "u10";
  std::string name = fmt::format(
      "Sleef_{}{}{}_{}{}", function, dtype == DType::Float32 ? 'f' : 'd', target.lanes(dtype),
      accuracy, std::array{"avx512f", "avx2", "advsimd"}[static_cast<size_t>(target.isa)]);
  llvm::Type *vector = typeOf(builder, dtype, target.lanes(dtype));
  auto *type = llvm::FunctionType::get(
      vector, llvm::SmallVector<llvm::Type *>(operands.size(), vector), false);
  auto callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, type);
  return byNativeVectors(builder, target.lanes(dtype), operands,
                         [&](Operands slices) { return builder.CreateCall(callee, slices); });
}

Value *emitCast(Builder &builder, Value *x, DType from, DType to) {
  unsigned lanes = lanesOf(x->getType());
  llvm::Type *type = typeOf(builder, to, lanes);
  Value *zero = llvm::Constant::getNullValue(x->getType());
  if (to == DType::Bool)
    return isFloat(from) ? builder.CreateFCmpUNE(x, zero) : builder.CreateICmpNE(x, zero);
  if (!isFloat(from) && !isFloat(to))
    return builder.CreateIntCast(x, type, isSigned(from));
  if (!isFloat(from))
    return isSigned(from) ? builder.CreateSIToFP(x, type) : builder.CreateUIToFP(x, type);
  if (isFloat(to))
    return builder.CreateFPCast(x, type);
  // As Scalar::fromFloat does it. LLVM leaves values out of range undefined.
  llvm::Type *wide = typeOf(builder, truncationType(to), lanes);
  unsigned bits = wide->getScalarSizeInBits();
  Value *fits = builder.CreateFCmpOLT(
      builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x),
      llvm::ConstantFP::get(x->getType(), std::ldexp(1.0, static_cast<int>(bits) - 1)));
  Value *lowest = llvm::ConstantInt::get(wide, llvm::APInt::getSignedMinValue(bits));
  Value *whole = builder.CreateSelect(fits, builder.CreateFPToSI(x, wide), lowest);
  if (to != DType::UInt64)
    return builder.CreateTrunc(whole, type);
  Value *isHigh =
      builder.CreateAnd(builder.CreateFCmpOGT(x, zero),
                        builder.CreateFCmpOLT(x, llvm::ConstantFP::get(x->getType(), 0x1p64)));
  return builder.CreateSelect(isHigh, builder.CreateFPToUI(x, wide), whole);
}

Value *emitFloat(Builder &builder, const Target &target, ScalarOp op, Operands x, DType dtype) {
  auto intrinsic = [&](llvm::Intrinsic::ID id) {
    return builder.CreateIntrinsic(id, {x[0]->getType()}, x);
  };
  switch (op) {
  case Neg:
    return builder.CreateFNeg(x[0]);
  case Abs:
    return intrinsic(llvm::Intrinsic::fabs);
  case Floor:
    return intrinsic(llvm::Intrinsic::floor);
  case Ceil:
    return intrinsic(llvm::Intrinsic::ceil);
  case Round:
    return intrinsic(llvm::Intrinsic::roundeven);
  case Trunc:
    return intrinsic(llvm::Intrinsic::trunc);
  case Sqrt:
    return intrinsic(llvm::Intrinsic::sqrt);
  case Fma:
    return intrinsic(llvm::Intrinsic::fma);
  case Add:
    return builder.CreateFAdd(x[0], x[1]);
  case Sub:
    return builder.CreateFSub(x[0], x[1]);
  case Mul:
    return builder.CreateFMul(x[0], x[1]);
  case Div:
    return builder.CreateFDiv(x[0], x[1]);
  case Eq:
    return builder.CreateFCmpOEQ(x[0], x[1]);
  case Ne:
    return builder.CreateFCmpUNE(x[0], x[1]);
  case Lt:
    return builder.CreateFCmpOLT(x[0], x[1]);
  case Le:
    return builder.CreateFCmpOLE(x[0], x[1]);
  case Min:
  case Max: {
    // The inner select is x86's own instruction, which already passes a NaN in its second operand.
    Value *first =
        op == Min ? builder.CreateFCmpOLT(x[0], x[1]) : builder.CreateFCmpOGT(x[0], x[1]);
    return builder.CreateSelect(builder.CreateFCmpUNO(x[0], x[0]), x[0],
                                builder.CreateSelect(first, x[0], x[1]));
  }
  case Rem: {
    // SLEEF's fmod needs a quotient well inside its type's range, which float64 ensures for
    // float32.
    if (dtype == DType::Float64)
      return builder.CreateFRem(x[0], x[1]);
    auto wide = [&](Value *value) { return emitCast(builder, value, dtype, DType::Float64); };
    Value *rest = callSleef(builder, target, "fmod", DType::Float64, {wide(x[0]), wide(x[1])});
    return emitCast(builder, rest, DType::Float64, dtype);
  }
  case Ldexp:
    require(target.isa == Target::Isa::Avx512 && dtype == DType::Float32, "ldexp is vscalefps");
    return byNativeVectors(builder, target.lanes(dtype), x, [&](Operands v) {
      constexpr int currentRounding = 4;
      return builder.CreateIntrinsic(
          llvm::Intrinsic::x86_avx512_mask_scalef_ps_512,
          {v[0], v[1], v[0], builder.getInt16(0xFFFF), builder.getInt32(currentRounding)});
    });
  default:
    return callSleef(builder, target, info(op).name, dtype, x);
  }
}

Value *emitInteger(Builder &builder, ScalarOp op, Operands x, bool isSigned) {
  using namespace llvm::Intrinsic;
  switch (op) {
  case Neg:
    return builder.CreateNeg(x[0]);
  case Abs:
    return isSigned
               ? builder.CreateBinaryIntrinsic(IndependentIntrinsics::abs, x[0], builder.getFalse())
               : x[0];
  case Not:
    return builder.CreateNot(x[0]);
  case Add:
    return builder.CreateAdd(x[0], x[1]);
  case Sub:
    return builder.CreateSub(x[0], x[1]);
  case Mul:
    return builder.CreateMul(x[0], x[1]);
  case Div:
    return isSigned ? builder.CreateSDiv(x[0], x[1]) : builder.CreateUDiv(x[0], x[1]);
  case Rem:
    return isSigned ? builder.CreateSRem(x[0], x[1]) : builder.CreateURem(x[0], x[1]);
  case Min:
    return builder.CreateBinaryIntrinsic(isSigned ? smin : umin, x[0], x[1]);
  case Max:
    return builder.CreateBinaryIntrinsic(isSigned ? smax : umax, x[0], x[1]);
  case And:
    return builder.CreateAnd(x[0], x[1]);
  case Or:
    return builder.CreateOr(x[0], x[1]);
  case Xor:
    return builder.CreateXor(x[0], x[1]);
  case ShiftLeft:
    return builder.CreateShl(x[0], x[1]);
  case ShiftRight:
    return isSigned ? builder.CreateAShr(x[0], x[1]) : builder.CreateLShr(x[0], x[1]);
  case Eq:
    return builder.CreateICmpEQ(x[0], x[1]);
  case Ne:
    return builder.CreateICmpNE(x[0], x[1]);
  case Lt:
    return isSigned ? builder.CreateICmpSLT(x[0], x[1]) : builder.CreateICmpULT(x[0], x[1]);
  case Le:
    return isSigned ? builder.CreateICmpSLE(x[0], x[1]) : builder.CreateICmpULE(x[0], x[1]);
  default:
    internalError("no instruction computes {} on integers", info(op).name);
  }
}

} // namespace

llvm::Type *typeOf(Builder &builder, DType dtype, unsigned lanes) {
  llvm::Type *element = dtype == DType::Float64   ? builder.getDoubleTy()
                        : dtype == DType::Float32 ? builder.getFloatTy()
                        : dtype == DType::Float16
                            ? builder.getHalfTy()
                            : builder.getIntNTy(dtype == DType::Bool ? 1 : 8 * byteSize(dtype));
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

Value *emitCompute(Builder &builder, const Target &target, ScalarOp op, Operands operands,
                   DType from, DType to) {
  if (op == Copy || op == Bitcast)
    return builder.CreateBitCast(operands[0], typeOf(builder, to, lanesOf(operands[0]->getType())));
  if (op == Cast)
    return emitCast(builder, operands[0], from, to);
  if (op == Select)
    return builder.CreateSelect(operands[0], operands[1], operands[2]);
  return isFloat(from) ? emitFloat(builder, target, op, operands, from)
                       : emitInteger(builder, op, operands, isSigned(from));
}

Value *emitLookup(Builder &builder, llvm::ArrayRef<float> table, Value *index) {
  unsigned lanes = table.size() / 2;
  Value *low = llvm::ConstantDataVector::get(builder.getContext(), table.take_front(lanes));
  Value *high = llvm::ConstantDataVector::get(builder.getContext(), table.drop_front(lanes));
  return byNativeVectors(builder, lanes, index, [&](Operands v) {
    return builder.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpermi2var_ps_512,
                                   {low, v[0], high});
  });
}

std::vector<std::pair<std::string, void *>> libraryFunctions() {
#define FUSEJIT_ENTRY(name) {#name, reinterpret_cast<void *>(&(name))},
  double (*remainder)(double, double) = std::fmod;
  return {{"fmod", reinterpret_cast<void *>(remainder)}, FUSEJIT_SLEEF(FUSEJIT_ENTRY)};
}

} // namespace fusejit::emit
