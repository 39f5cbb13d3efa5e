#pragma once

#include "fusejit/CodeGen/Schedule/Kernel.h"
#include "fusejit/Support/Target.h"

#include <algorithm>

namespace fusejit::kernel {

/// Appends statements to one body.
class Writer {
public:
  /// What all the writers of one kernel share.
  struct Counters {
    int registers = 0;
    int variables = 0;
  };

  Writer(Body &body, Counters &counters, const Target &target)
      : target(target), body(&body), counters(&counters) {}
  Writer into(Body &other) const { return {other, *counters, target}; }

  Reg newReg(DType dtype, int lanes) const { return {counters->registers++, dtype, lanes}; }
  Variable newVariable() const { return {Variable::Kind::Loop, counters->variables++}; }

  void add(Statement statement) const { body->push_back(std::move(statement)); }
  template <typename S>
  Reg define(S statement) const {
    Reg result = statement.result;
    add(std::move(statement));
    return result;
  }
  /// A variable that holds `value`, which is known not to be negative. A constant stays as it is.
  Index let(const Index &value) const {
    if (value.isConstant() || value.asVariable())
      return value;
    Variable variable = newVariable();
    add(Let{variable, value});
    return Index(variable);
  }

  Reg constant(Scalar value, int lanes = 1) const {
    return define(Constant{newReg(value.dtype(), lanes), value});
  }
  Reg constant(double value, DType dtype) const {
    return constant(Scalar::fromFloat(value, dtype));
  }
  Reg convert(ScalarOp op, Reg value, DType dtype) const {
    return value.dtype == dtype ? value : define(Compute{newReg(dtype, value.lanes), op, {value}});
  }
  Reg cast(Reg value, DType dtype) const { return convert(ScalarOp::Cast, value, dtype); }
  Reg bitcast(Reg value, DType dtype) const { return convert(ScalarOp::Bitcast, value, dtype); }
  /// Any operation but a conversion.
  Reg compute(ScalarOp op, std::vector<Reg> operands) const {
    Reg result = newReg(isComparison(op) ? DType::Bool : operands.back().dtype,
                        std::ranges::max(operands, {}, &Reg::lanes).lanes);
    return define(Compute{result, op, std::move(operands)});
  }
  Reg fold(ScalarOp op, Reg value, int lanes) const {
    return value.lanes <= lanes ? value : define(Fold{newReg(value.dtype, lanes), op, value});
  }

  const Target &target;

private:
  Body *body;
  Counters *counters;
};

/// Like Writer::compute and Writer::convert, but with the common float32 functions and bfloat16's
/// conversions written out in simple operations.
Reg computeInline(const Writer &writer, ScalarOp op, const std::vector<Reg> &operands,
                  DType result);

} // namespace fusejit::kernel
