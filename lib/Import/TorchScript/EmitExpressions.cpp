// Every expression but a call.

#include "Emitter.h"
#include "fusejit/Support/Check.h"

#include <utility>

namespace fusejit::torchscript {
namespace {

using Kind = Type::Kind;

/// Types are copied into the types that hold them, so `a = (a, a)` would double at each step.
constexpr size_t maxInferredParts = 64;

size_t countParts(const Type &type) {
  size_t parts = 1;
  for (const Type &element : type.elements)
    parts += countParts(element);
  return parts;
}

/// What a container records of one of its items.
Type inferredType(const Value *item) {
  return countParts(item->type) > maxInferredParts ? Type() : withoutShapes(item->type);
}

/// The common type of every `step`th value from `first` on.
Type commonType(const std::vector<Value *> &values, size_t first, size_t step) {
  Type common = first < values.size() ? inferredType(values[first]) : Type();
  for (size_t index = first + step; index < values.size(); index += step)
    common = Type::join(common, inferredType(values[index]));
  return common;
}

std::optional<int64_t> integerLiteral(const Expr &expr) {
  const auto *integer = expr.literal.getIf<int64_t>();
  return integer ? std::optional(*integer) : std::nullopt;
}

} // namespace

Type withoutShapes(Type type) {
  if (type.kind == Kind::Tensor)
    return {Kind::Tensor};
  for (Type &element : type.elements)
    element = withoutShapes(std::move(element));
  return type;
}

Type itemType(const Type &container, std::optional<int64_t> index) {
  if (container.kind == Kind::List || container.kind == Kind::Dict)
    return withoutShapes(container.elements.back());
  if (container.kind == Kind::Tuple && index && *index >= 0 &&
      *index < std::ssize(container.elements))
    return withoutShapes(container.elements[*index]);
  return {};
}

Value *Emitter::emit(const Expr &expr) {
  std::string_view outer = std::exchange(place, expr.place.empty() ? place : expr.place);
  Value *value = emitInPlace(expr);
  // Whatever uses the value may copy its type.
  library.budget.spend(heapBytes(value->type));
  place = outer;
  return value;
}

Value *Emitter::emitInPlace(const Expr &expr) {
  std::string global = globalName(expr);
  if (expr.kind != Expr::Kind::Attribute || !global.empty())
    if (std::optional<Datum> constant = library.constantValue(expr))
      return emitConstant(expr, *std::move(constant));
  if (!global.empty())
    return emitGlobal(global);

  switch (expr.kind) {
  case Expr::Kind::Name:
    return lookUp(expr.name);
  case Expr::Kind::Attribute:
    return emitGetAttr(emit(expr.operands.front()), expr.name);
  case Expr::Kind::Call:
    if (Value *result = emitCall(expr))
      return result;
    return appendConstant(None{});
  case Expr::Kind::Subscript:
    return emitSubscript(expr);
  case Expr::Kind::Slice:
    return emitSlice(expr);
  case Expr::Kind::Tuple:
    return emitTuple(expr.operands);
  case Expr::Kind::List: {
    std::vector<Value *> items = emitAll(expr.operands);
    return appendValue("prim::ListConstruct", items,
                       Type::holding(Kind::List, {commonType(items, 0, 1)}));
  }
  case Expr::Kind::Dict: {
    std::vector<Value *> items = emitAll(expr.operands);
    return appendValue(
        "prim::DictConstruct", items,
        Type::holding(Kind::Dict, {commonType(items, 0, 2), commonType(items, 1, 2)}));
  }
  default:
    fail("the keyword argument '{}' is not allowed here", expr.name);
  }
}

std::vector<Value *> Emitter::emitAll(std::span<const Expr> exprs) {
  std::vector<Value *> values;
  for (const Expr &expr : exprs)
    values.push_back(emit(expr));
  return values;
}

std::string Emitter::globalName(const Expr &expr) const {
  std::string name = expr.dottedName();
  return name.empty() || lookUp(name.substr(0, name.find('.'))) ? "" : name;
}

/// A device is held as its name and an enum's member as its value, so only their types tell.
Value *Emitter::emitConstant(const Expr &expr, Datum value) {
  Value *constant = appendConstant(std::move(value));
  if (expr.kind == Expr::Kind::Call)
    constant->type = {Kind::Device};
  else if (expr.kind == Expr::Kind::Attribute && expr.operands.front().kind != Expr::Kind::Name)
    constant->type = Type::ofClass(expr.operands.front().dottedName());
  return constant;
}

Value *Emitter::emitGlobal(const std::string &name) {
  const Statement *definition = library.find(name);
  if (!definition || definition->kind != Statement::Kind::Function)
    fail("'{}' is not defined", name);
  Node *constant = append("prim::Constant");
  constant->set("name", Datum(name));
  return constant->addOutput({Kind::Function});
}

Value *Emitter::emitGetAttr(Value *object, const std::string &name) {
  if (std::optional<Dict> names = library.enumNames(object->type)) {
    if (name == "value")
      return appendValue("prim::unchecked_cast", {&object, 1}, Type::of(*names).elements.front());
    if (name == "name")
      return appendValue("aten::__getitem__", std::array{appendConstant(*std::move(names)), object},
                         {Kind::String});
  }
  Node *node = append("prim::GetAttr", {&object, 1});
  node->set("name", Datum(name));
  return node->addOutput(library.memberType(object->type, name));
}

void Emitter::emitSetAttr(Value *object, const std::string &name, Value *value) {
  append("prim::SetAttr", std::array{object, value})->set("name", Datum(name));
}

Value *Emitter::emitTuple(std::span<const Expr> items) {
  std::vector<Value *> values = emitAll(items);
  Type type{Kind::Tuple};
  for (const Value *value : values)
    type.elements.push_back(inferredType(value));
  return appendValue("prim::TupleConstruct", values, std::move(type));
}

Value *Emitter::emitSubscript(const Expr &expr) {
  if (expr.arguments().size() != 1)
    fail("a saved subscript has one index");
  std::vector<Value *> inputs = emitAll(expr.operands);
  const Type &container = inputs.front()->type;
  return appendValue(container.kind == Kind::Tuple ? "prim::TupleIndex" : "aten::__getitem__",
                     inputs, itemType(container, integerLiteral(expr.operands.back())));
}

/// Slices of lists and tensors are saved as calls, so this is a tuple's.
Value *Emitter::emitSlice(const Expr &expr) {
  std::optional<int64_t> begin = integerLiteral(expr.operands[1]);
  std::optional<int64_t> end = integerLiteral(expr.operands[2]);
  if (!begin || !end)
    fail("a saved slice has constant bounds");
  Node *node = append("prim::TupleSlice", std::array{emit(expr.operands.front())});
  node->set("beg", Datum(*begin));
  node->set("end", Datum(*end));
  return node->addOutput({});
}

Value *Emitter::annotate(Value *value, Type type) {
  bool isNew = value->name.empty() && !value->hasUses();
  // A constant's own type says at least as much.
  if (isNew && type.kind != Kind::Any && !value->node()->is("prim::Constant"))
    value->type = std::move(type);
  return value;
}

} // namespace fusejit::torchscript
