// Translates kernel IR statement by statement. The schedule has made every decision.

#include "Emitter.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include <map>
#include <ranges>

namespace fusejit::emit {
namespace {

using namespace kernel;
using llvm::Value;

class KernelEmitter {
public:
  KernelEmitter(llvm::Module &module, const Kernel &kernel, const Target &target)
      : module(module), kernel(kernel), target(target), builder(module.getContext()) {}

  std::set<Tile> run(const std::string &name) {
    llvm::Type *pointer = builder.getPtrTy();
    llvm::Type *index = builder.getInt64Ty();
    auto *type = llvm::FunctionType::get(builder.getInt32Ty(),
                                         {pointer, pointer, index, index, pointer}, false);
    function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
    builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", function));
    variables[beginItem] = function->getArg(2);
    variables[endItem] = function->getArg(3);
    for (const Buffer &buffer : kernel.buffers)
      buffers.push_back(
          buffer.scratchOffset
              ? builder.CreatePtrAdd(scratch(), valueOf(*buffer.scratchOffset))
              : builder.CreateLoad(pointer, builder.CreateConstGEP1_64(pointer, function->getArg(0),
                                                                       buffers.size())));
    emit(kernel.body);
    builder.CreateRet(builder.getInt32(0));
    return std::move(tiles);
  }

private:
  Value *scratch() const { return function->getArg(4); }

  Value *valueOf(Variable variable) {
    if (variable.isSymbol() && !variables.contains(variable)) {
      Builder entry(&function->getEntryBlock(), function->getEntryBlock().begin());
      llvm::Type *index = entry.getInt64Ty();
      variables[variable] = entry.CreateLoad(
          index, entry.CreateConstGEP1_64(index, function->getArg(1), variable.id));
    }
    return variables.at(variable);
  }

  Value *valueOf(const IndexAtom &atom) {
    using Kind = IndexAtom::Kind;
    if (atom.kind == Kind::Variable)
      return valueOf(atom.variable);
    Value *lhs = valueOf(atom.lhs);
    if (atom.kind == Kind::Min || atom.kind == Kind::Max)
      return builder.CreateBinaryIntrinsic(atom.kind == Kind::Min ? llvm::Intrinsic::smin
                                                                  : llvm::Intrinsic::smax,
                                           lhs, valueOf(atom.rhs));
    // A size of zero empties the loops that divide by it, but the division may come before them.
    Value *divisor = valueOf(max(atom.rhs, 1));
    if (provablyNonNegative(atom.lhs))
      return atom.kind == Kind::Mod ? builder.CreateURem(lhs, divisor)
                                    : builder.CreateUDiv(lhs, divisor);
    // For a negative a, floor(a / d) is ~(~a / d).
    Value *sign = builder.CreateAShr(lhs, 63);
    Value *quotient =
        builder.CreateXor(builder.CreateUDiv(builder.CreateXor(lhs, sign), divisor), sign);
    return atom.kind == Kind::Mod ? builder.CreateSub(lhs, builder.CreateMul(quotient, divisor))
                                  : quotient;
  }

  Value *valueOf(const Index &index) {
    Value *sum = builder.getInt64(0);
    for (const IndexTerm &term : index.terms()) {
      Value *value = builder.getInt64(term.coefficient);
      for (const auto &atom : term.factors | std::views::reverse)
        value = builder.CreateMul(valueOf(*atom), value);
      sum = builder.CreateAdd(value, sum);
    }
    return builder.CreateAdd(sum, builder.getInt64(index.constant()));
  }

  Value *valueOf(const Active &active) { return active ? valueOf(*active) : nullptr; }
  Value *valueOf(const Reg &reg) const { return registers.at(reg.id); }
  Value *splat(Value *value, int lanes) {
    return lanes > 1 && !value->getType()->isVectorTy() ? builder.CreateVectorSplat(lanes, value)
                                                        : value;
  }

  /// Memory holds bools as bytes. Half floats move as integers, which every target can mask.
  llvm::Type *memoryType(DType dtype, int lanes = 1) {
    return typeOf(builder,
                  dtype == DType::Bool ? DType::UInt8
                  : isHalf(dtype)      ? DType::Int16
                                       : dtype,
                  lanes);
  }
  void defineLoaded(const Reg &reg, Value *loaded) {
    registers[reg.id] = reg.dtype == DType::Bool
                            ? builder.CreateIsNotNull(loaded)
                            : builder.CreateBitCast(loaded, typeOf(builder, reg.dtype, reg.lanes));
  }
  Value *pointerTo(const Address &address) {
    return builder.CreateGEP(memoryType(kernel.buffers[address.buffer].dtype),
                             buffers[address.buffer], valueOf(address.offset));
  }

  void emit(const Body &body) {
    for (const Statement &statement : body)
      std::visit([&](const auto &s) { emit(s); },
                 static_cast<const Statement::variant &>(statement));
  }

  void emit(const Constant &s) {
    llvm::Type *type = typeOf(builder, s.result.dtype);
    Value *bits = builder.getIntN(type->getScalarSizeInBits(), s.value.bits());
    registers[s.result.id] = splat(builder.CreateBitCast(bits, type), s.result.lanes);
  }

  void emit(const Ramp &s) {
    Value *base = splat(valueOf(s.base), s.result.lanes);
    registers[s.result.id] =
        s.result.lanes == 1
            ? base
            : builder.CreateAdd(base, emitSteps(builder, s.result.lanes, valueOf(s.step)));
  }

  void emit(const Mask &s) {
    registers[s.result.id] = emitMask(builder, s.result.lanes, valueOf(s.count));
  }

  /// One condition for several registers. As one wide mask, it would be split again at each use.
  void emitUniformSelect(const Compute &s, int lanes) {
    Value *mask = splat(valueOf(s.operands[0]), lanes);
    llvm::SmallVector<Value *> parts;
    for (int first = 0; first < s.result.lanes; first += lanes) {
      auto part = [&](const Reg &operand) {
        return builder.CreateShuffleVector(splat(valueOf(operand), s.result.lanes),
                                           llvm::createSequentialMask(first, lanes, 0));
      };
      parts.push_back(builder.CreateSelect(mask, part(s.operands[1]), part(s.operands[2])));
    }
    registers[s.result.id] = llvm::concatenateVectors(builder, parts);
  }

  void emit(const Compute &s) {
    if (int lanes = target.lanes(s.result.dtype);
        s.op == ScalarOp::Select && s.operands[0].lanes == 1 && s.result.lanes > lanes)
      return emitUniformSelect(s, lanes);
    Values operands;
    for (const Reg &operand : s.operands)
      operands.push_back(splat(valueOf(operand), s.result.lanes));
    registers[s.result.id] =
        emitCompute(builder, target, s.op, operands, s.operands.back().dtype, s.result.dtype);
  }

  void emit(const Lookup &s) {
    registers[s.result.id] = emitLookup(builder, s.table, valueOf(s.index));
  }

  void emit(const Fold &s) {
    Value *value = valueOf(s.value);
    for (int half = s.value.lanes / 2; half >= s.result.lanes; half /= 2) {
      auto part = [&](int first) {
        return half == 1
                   ? builder.CreateExtractElement(value, first)
                   : builder.CreateShuffleVector(value, llvm::createSequentialMask(first, half, 0));
      };
      value =
          emitCompute(builder, target, s.op, {part(0), part(half)}, s.value.dtype, s.value.dtype);
    }
    registers[s.result.id] = value;
  }

  void emit(const Load &s) {
    defineLoaded(s.result, emitLoad(builder, memoryType(s.result.dtype, s.result.lanes),
                                    pointerTo(s.from), valueOf(s.stride), valueOf(s.active)));
  }

  void emit(const Gather &s) {
    defineLoaded(s.result,
                 emitGather(builder, memoryType(s.result.dtype, s.result.lanes), buffers[s.buffer],
                            splat(valueOf(s.offsets), s.result.lanes), valueOf(s.active)));
  }

  void emit(const Store &s) {
    Value *stored =
        builder.CreateZExtOrBitCast(valueOf(s.value), memoryType(s.value.dtype, s.value.lanes));
    emitStore(builder, stored, pointerTo(s.to), valueOf(s.stride), valueOf(s.active));
  }

  void emit(const Transpose &s) {
    DType dtype = kernel.buffers[s.from.buffer].dtype;
    Value *one = builder.getInt64(1);
    auto rowOf = [&](const Address &start, const Index &row, const Index &stride) {
      return builder.CreateGEP(memoryType(dtype), pointerTo(start),
                               builder.CreateMul(valueOf(row), valueOf(stride)));
    };
    Values rows;
    for (int row = 0; row < s.size; ++row)
      rows.push_back(emitLoad(builder, memoryType(dtype, s.size),
                              rowOf(s.from, min(row, s.rows - 1), s.fromStride), one,
                              s.columns == s.size ? nullptr : valueOf(s.columns)));
    rows = emitTranspose(builder, rows);
    for (int row = 0; row < s.size; ++row)
      emitStore(builder, rows[row], rowOf(s.to, row, s.toStride), one, nullptr);
  }

  void emit(const Let &s) {
    Value *value = std::visit([&](const auto &given) { return valueOf(given); }, s.value);
    variables[s.variable] = value;
  }

  void emit(const Fail &s) {
    Value *failing =
        builder.CreateBitCast(valueOf(s.condition), builder.getIntNTy(s.condition.lanes));
    emitIf(builder, builder.CreateIsNotNull(failing), [&] {
      Value *lane =
          builder.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, failing, builder.getTrue());
      for (auto [field, reg] : {std::pair(0, s.index), std::pair(1, s.size)})
        builder.CreateStore(reg.lanes == 1 ? valueOf(reg)
                                           : builder.CreateExtractElement(valueOf(reg), lane),
                            builder.CreateConstGEP1_64(builder.getInt64Ty(), scratch(), field));
      builder.CreateRet(builder.getInt32(s.site + 1));
    });
  }

  void emit(const Loop &s) {
    auto body = [&](Value *counter, const Values &current) {
      variables[s.variable] = counter;
      for (size_t i = 0; i < current.size(); ++i)
        registers[s.carried[i].current.id] = current[i];
      emit(s.body);
      Values next;
      for (const Carried &carried : s.carried)
        next.push_back(valueOf(carried.next));
      return next;
    };
    Values values;
    for (const Carried &carried : s.carried)
      values.push_back(valueOf(carried.initial));
    Index length = s.end - s.begin;
    bool runsOnce = provablyNonNegative(length - 1) && provablyNonNegative(s.step - length);
    values = runsOnce ? body(valueOf(s.begin), values)
                      : emitLoop(builder, valueOf(s.begin), valueOf(s.end), valueOf(s.step), values,
                                 body);
    for (size_t i = 0; i < values.size(); ++i)
      registers[s.carried[i].result.id] = values[i];
  }

  void emit(const IfZero &s) {
    emitIf(builder, builder.CreateIsNull(valueOf(s.condition)), [&] { emit(s.body); });
  }

  void emit(const TileMultiply &s) {
    Values arguments{pointerTo(s.a),        valueOf(s.aRowStride),   valueOf(s.aDepthStride),
                     pointerTo(s.b),        valueOf(s.bDepthStride), pointerTo(s.c),
                     valueOf(s.cRowStride), valueOf(s.depth),        valueOf(s.accumulate),
                     pointerTo(s.prefetch), valueOf(s.prefetchStep)};
    if (s.rowOffsets || s.runs != 1)
      arguments.insert(arguments.end(), {pointerTo(s.rowOffsets.value_or(s.a)), valueOf(s.runs),
                                         valueOf(s.aRunStride), valueOf(s.bRunStride)});
    auto call = [&](int rows) {
      Tile tile{kernel.buffers[s.c.buffer].dtype,
                rows,
                s.columns,
                s.aDepthStride == 1 && s.bDepthStride == s.columns,
                s.rowOffsets.has_value(),
                s.runs != 1,
                s.chains};
      tiles.insert(tile);
      builder.CreateCall(declareTile(module, tile), arguments);
    };
    if (s.rows.isConstant())
      return call(static_cast<int>(s.rows.constant()));
    for (int rows = 1; rows <= s.mostRows; ++rows)
      emitIf(builder, builder.CreateICmpEQ(valueOf(s.rows), builder.getInt64(rows)),
             [&] { call(rows); });
  }

  llvm::Module &module;
  const Kernel &kernel;
  const Target &target;
  Builder builder;
  llvm::Function *function = nullptr;
  std::vector<Value *> buffers;
  std::map<Variable, Value *> variables;
  std::unordered_map<int, Value *> registers;
  std::set<Tile> tiles;
};

} // namespace

std::set<Tile> emitKernel(llvm::Module &module, const std::string &name, const Kernel &kernel,
                          const Target &target) {
  return KernelEmitter(module, kernel, target).run(name);
}

} // namespace fusejit::emit
