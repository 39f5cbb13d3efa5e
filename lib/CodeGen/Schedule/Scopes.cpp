#include "Scopes.h"

#include "fusejit/Support/Check.h"

namespace fusejit::kernel {

using enum ScalarOp;

namespace {

/// Vectors cannot divide integers. A float with bits to spare rounds no quotient up to the next.
Reg divideAsFloats(const Writer &out, ScalarOp op, Reg a, Reg b) {
  DType real = byteSize(a.dtype) <= 2 ? DType::Float32 : DType::Float64;
  Reg quotient = out.cast(out.compute(Div, {out.cast(a, real), out.cast(b, real)}), a.dtype);
  return op == Div ? quotient : out.compute(Sub, {a, out.compute(Mul, {quotient, b})});
}

} // namespace

Scopes::Scopes(const Box &box, size_t pass, const Writer &writer)
    : box(box), pass(pass), vector(box.nest.passes[pass].vector) {
  scopes.push_back({writer});
}

void Scopes::push(Body &body, std::optional<Var> var, const Width &width) {
  Scope inner{writer().into(body), scopes.back().known, width.lanes > 1 ? width : this->width()};
  if (var)
    inner.known.set(*var);
  scopes.push_back(std::move(inner));
}

void Scopes::pushSeveral(Body &body, Var var, Indices values) {
  several = {var, std::move(values), scopes.size()};
  push(body, var);
}

void Scopes::pop() {
  scopes.pop_back();
  if (several && several->scope == scopes.size())
    several.reset();
}

const Width &Scopes::width() const { return scopes.back().width; }

std::deque<Scopes::Scope>::iterator Scopes::homeOf(const Term &term) {
  auto home =
      std::ranges::find_if(scopes, [&](const Scope &s) { return isSubset(term.free, s.known); });
  require(home != scopes.end(), "a term's loops are open");
  return home;
}

Width Scopes::widthOf(const Term &term, const Scope &home) const {
  return vector && term.free[*vector] ? home.width : Width();
}

Reg Scopes::valueOf(const Term *term) {
  auto home = homeOf(*term);
  if (auto found = home->values.find(term); found != home->values.end())
    return found->second;
  Reg value = write(*term, home->writer, widthOf(*term, *home));
  home->values.emplace(term, value);
  return value;
}

std::vector<Reg> Scopes::valuesOf(const Term *term) {
  size_t count = several->values.size();
  if (!term->free[several->var])
    return {count, valueOf(term)};
  Scope &home = *homeOf(*term);
  if (auto found = home.severalValues.find(term); found != home.severalValues.end())
    return found->second;
  std::vector<Reg> results;
  if (term->kind != Term::Kind::Apply || box.nest.storedBefore(term, pass)) {
    for (const Index &value : several->values)
      results.push_back(writeAt(*term, value, home));
    return home.severalValues[term] = results;
  }
  // The last operand of a multiply-add is the sum so far. Loads that came first would wait for it
  // in registers.
  std::vector operands(count, std::vector<Reg>(term->operands.size()));
  for (size_t operand = term->operands.size(); operand-- > 0;) {
    std::vector<Reg> values = valuesOf(term->operands[operand]);
    for (size_t i = 0; i < count; ++i)
      operands[i][operand] = values[i];
  }
  for (const std::vector<Reg> &own : operands)
    results.push_back(computeInline(home.writer, term->op, own, term->dtype));
  return home.severalValues[term] = results;
}

Reg Scopes::writeAt(const Term &term, const Index &value, Scope &home) {
  const Scratch *stored = box.nest.storedBefore(&term, pass);
  Address from = stored ? box.addressOf(*stored) : Address{term.buffer, term.index};
  from.offset = from.offset.substitute(variableOf(several->var), value);
  if (!stored && term.kind != Term::Kind::Load)
    return writePosition(term, from.offset, home.writer, widthOf(term, home));
  for (const auto &[address, loaded] : home.loaded)
    if (address.buffer == from.buffer && address.offset == from.offset)
      return loaded;
  return home.loaded
      .emplace_back(from, writeLoad(from, term.dtype, home.writer, widthOf(term, home)))
      .second;
}

void Scopes::storeEach(const Term *term, const Address &to) {
  if (!several)
    return store(valueOf(term), to);
  std::vector<Reg> values = valuesOf(term);
  for (size_t i = 0; i < values.size(); ++i)
    store(values[i],
          {to.buffer, to.offset.substitute(variableOf(several->var), several->values[i])});
}

void Scopes::store(Reg value, const Address &to) {
  auto stride = laneStep(to.offset, width());
  require(stride.has_value(), "a store is linear in its vector loop");
  if (value.lanes < width().lanes)
    value = writer().define(Compute{writer().newReg(value.dtype, width().lanes), Copy, {value}});
  writer().add(Store{value, to, *stride, width().active});
}

std::optional<Index> Scopes::laneStep(const Index &index, const Width &width) {
  if (width.lanes == 1)
    return 0;
  for (Variable variable : index.variables())
    if (variable.kind == Variable::Kind::Gathered &&
        box.context.formulas.terms[variable.id].free[*vector])
      return std::nullopt;
  return index.coefficient(variableOf(*vector));
}

Reg Scopes::write(const Term &term, const Writer &out, const Width &width) {
  if (const Scratch *stored = box.nest.storedBefore(&term, pass))
    return writeLoad(box.addressOf(*stored), term.dtype, out, width);
  std::vector<Reg> operands;
  for (const Term *operand : term.operands) {
    operands.push_back(valueOf(operand));
    if (term.kind != Term::Kind::Apply && operands.back().lanes == 1)
      out.add(Let{{Variable::Kind::Gathered, operand->id}, operands.back()});
  }
  switch (term.kind) {
  case Term::Kind::Constant:
    return out.constant(term.value);
  case Term::Kind::Position:
  case Term::Kind::RowOffset:
  case Term::Kind::Seam:
    return writePosition(term, term.index, out, width);
  case Term::Kind::Load:
    return writeLoad({term.buffer, term.index}, term.dtype, out, width);
  case Term::Kind::Apply:
    if (canFail(term.op, term.dtype))
      return writeChecked(term, std::move(operands), out, width);
    return computeInline(out, term.op, operands, term.dtype);
  default:
    internalError("a reduction is read before its pass");
  }
}

Reg Scopes::writePosition(const Term &term, const Index &index, const Writer &out,
                          const Width &width) {
  Reg position = writeIndex(index, out, width);
  return term.kind == Term::Kind::Seam ? out.compute(Lt, {position, out.constant(0, DType::Int64)})
                                       : out.cast(position, term.dtype);
}

Reg Scopes::writeLoad(const Address &from, DType dtype, const Writer &out, const Width &width) {
  Reg result = out.newReg(dtype, width.lanes);
  if (auto stride = laneStep(from.offset, width))
    return out.define(Load{result, from, *stride, width.active});
  return out.define(Gather{result, from.buffer, writeIndex(from.offset, out, width), width.active});
}

Reg Scopes::writeIndex(const Index &index, const Writer &out, const Width &width) {
  auto ramp = [&](const Index &base, const Index &step) {
    return out.define(Ramp{out.newReg(DType::Int64, step == 0 ? 1 : width.lanes), base, step});
  };
  std::vector<IndexTerm> linear;
  std::vector<const IndexTerm *> rest;
  for (const IndexTerm &term : index.terms()) {
    if (laneStep(Index::fromTerms({term}), width))
      linear.push_back(term);
    else
      rest.push_back(&term);
  }
  Index base = Index::fromTerms(std::move(linear), index.constant());
  Reg sum = ramp(base, *laneStep(base, width));
  for (const IndexTerm *term : rest) {
    Reg value = ramp(term->coefficient, 0);
    for (const auto &atom : term->factors) {
      Index factor = Index::fromTerms({{1, {atom}}});
      value = out.compute(Mul, {value, laneStep(factor, width) ? writeIndex(factor, out, width)
                                                               : writeAtom(*atom, out, width)});
    }
    sum = out.compute(Add, {sum, value});
  }
  return sum;
}

Reg Scopes::writeAtom(const IndexAtom &atom, const Writer &out, const Width &width) {
  using Kind = IndexAtom::Kind;
  if (atom.kind == Kind::Variable)
    return valueOf(&box.context.formulas.terms[atom.variable.id]);
  Reg lhs = writeIndex(atom.lhs, out, width);
  if (atom.kind == Kind::Min || atom.kind == Kind::Max)
    return out.compute(atom.kind == Kind::Min ? Min : Max, {lhs, writeIndex(atom.rhs, out, width)});
  Reg divisor = writeIndex(max(atom.rhs, 1), out, width);
  Reg quotient = out.compute(Div, {lhs, divisor});
  if (!provablyNonNegative(atom.lhs)) {
    Reg roundedUp = out.compute(Lt, {lhs, out.compute(Mul, {quotient, divisor})});
    quotient = out.compute(Sub, {quotient, out.cast(roundedUp, DType::Int64)});
  }
  return atom.kind == Kind::FloorDiv
             ? quotient
             : out.compute(Sub, {lhs, out.compute(Mul, {quotient, divisor})});
}

Reg Scopes::writeChecked(const Term &term, std::vector<Reg> operands, const Writer &out,
                         const Width &width) {
  Reg x = operands[0];
  auto number = [&](double value) { return out.constant(value, term.dtype); };
  Reg bad =
      term.op == CheckIndex
          ? out.compute(Or, {out.compute(Lt, {x, operands[1]}), out.compute(Le, {operands[2], x})})
          : out.compute(Eq, {operands[1], number(0)});
  Reg failing = bad;
  if (width.active && bad.lanes > 1)
    failing = out.compute(
        And, {bad, out.define(Mask{out.newReg(DType::Bool, bad.lanes), *width.active})});
  out.add(
      Fail{failing, term.site, out.cast(x, DType::Int64), out.cast(operands.back(), DType::Int64)});
  if (term.op == CheckIndex)
    return x;
  // The processor traps on a zero divisor in an idle lane, and on the lowest number over -1.
  Reg negates = isSigned(term.dtype) ? out.compute(Eq, {operands[1], number(-1)}) : bad;
  Reg divisor = out.compute(Select, {out.compute(Or, {bad, negates}), number(1), operands[1]});
  bool isQuickAlready = byteSize(term.dtype) == 8 || term.operands[1]->kind == Term::Kind::Constant;
  Reg result = isQuickAlready ? out.compute(term.op, {x, divisor})
                              : divideAsFloats(out, term.op, x, divisor);
  return term.op == Rem ? result
                        : out.compute(Select, {negates, out.compute(Neg, {result}), result});
}

} // namespace fusejit::kernel
