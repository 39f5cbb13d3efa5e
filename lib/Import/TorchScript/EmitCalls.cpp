// Calls of ops, builtins, functions, methods and constructors.

#include "Emitter.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit::torchscript {
namespace {

using Kind = Type::Kind;

/// A builtin that is just an op.
struct Builtin {
  std::string_view name;
  const char *kind;
  Kind result;
};

constexpr Builtin builtins[] = {
    {"int", "aten::Int", Kind::Int},          {"float", "aten::Float", Kind::Float},
    {"bool", "aten::Bool", Kind::Bool},       {"str", "aten::str", Kind::String},
    {"len", "aten::len", Kind::Int},          {"sorted", "aten::sorted", Kind::Any},
    {"fork", "prim::forkClosure", Kind::Any}, {"awaitable", "prim::awaitableClosure", Kind::Any},
};

/// "aten::add" for "torch.add" and "prim::dtype" for "ops.prim.dtype". Empty for other names.
std::string opKindOf(std::string_view name) {
  size_t dots = std::ranges::count(name, '.');
  std::string_view last = name.substr(name.rfind('.') + 1);
  if (name.starts_with("torch.") && dots == 1)
    return fmt::format("aten::{}", last);
  if (!name.starts_with("ops.") || dots != 2)
    return "";
  name.remove_prefix(name.find('.') + 1);
  return fmt::format("{}::{}", name.substr(0, name.find('.')), last);
}

/// The op that `annotate(type, tensor)` stands for, or null if it converts nothing.
const char *implicitConversionTo(Kind kind) {
  switch (kind) {
  case Kind::Int:
    return "aten::IntImplicit";
  case Kind::Float:
    return "aten::FloatImplicit";
  case Kind::Number:
    return "aten::ScalarImplicit";
  default:
    return nullptr;
  }
}

/// Such models hold their weights in forms that only PyTorch's own kernels read.
void checkIsPortable(std::string_view kind) {
  if (kind.starts_with("quantized::"))
    fail("quantised models are not supported");
  if (kind == "aten::to_mkldnn" || kind.starts_with("mkldnn") || kind.starts_with("prim::mkldnn") ||
      kind.contains("MKLDNN"))
    fail("models that are optimised for MKLDNN are not supported; save the model without "
         "torch.jit.optimize_for_inference");
}

const std::string &attributeName(const Expr &expr) {
  if (!expr.literal.is<std::string>())
    fail("an attribute's name must be a string literal");
  return expr.literal.get<std::string>();
}

} // namespace

Value *Emitter::emitCall(const Expr &call) {
  const Expr &callee = call.operands.front();
  std::string name = globalName(callee);
  if (name.empty())
    return callee.kind == Expr::Kind::Attribute ? emitMethodCall(call) : emitFunctionCall(call);
  if (std::string kind = opKindOf(name); !kind.empty())
    return emitOp(std::move(kind), call);
  if (callee.kind == Expr::Kind::Name)
    return emitBuiltin(name, call);
  if (callee.name == "__new__") {
    std::string className = callee.operands.front().dottedName();
    library.findClass(className);
    return appendValue("prim::CreateObject", {}, Type::ofClass(className));
  }
  if (const Statement *definition = library.find(name);
      definition && derivesFrom(*definition, "NamedTuple"))
    return annotate(emitTuple(call.arguments()), library.resolveType(callee));
  return emitFunctionCall(call);
}

Node *Emitter::appendCall(std::string kind, const Expr &call, std::vector<Value *> inputs) {
  List keywords;
  for (const Expr &argument : call.arguments()) {
    bool isKeyword = argument.kind == Expr::Kind::Keyword;
    inputs.push_back(emit(isKeyword ? argument.operands.front() : argument));
    if (isKeyword)
      keywords.items.emplace_back(argument.name);
  }
  Node *node = append(std::move(kind), inputs);
  if (!keywords.items.empty())
    node->set("keywords", Datum(std::move(keywords)));
  return node;
}

Value *Emitter::emitOp(std::string kind, const Expr &call) {
  checkIsPortable(kind);
  Node *node = appendCall(std::move(kind), call);
  return node->is("prim::RaiseException") || node->is("prim::Print") ? nullptr
                                                                     : node->addOutput({});
}

Value *Emitter::emitMethodCall(const Expr &call) {
  const Expr &callee = call.operands.front();
  Value *receiver = emit(callee.operands.front());
  Node *node = appendCall("prim::CallMethod", call, {receiver});
  node->set("name", Datum(callee.name));
  return node->addOutput(library.memberType(receiver->type, callee.name));
}

Value *Emitter::emitFunctionCall(const Expr &call) {
  Value *callee = emit(call.operands.front());
  const Node &constant = *callee->node();
  bool isKnown = constant.is("prim::Constant") && constant.has("name");
  return appendCall("prim::CallFunction", call, {callee})
      ->addOutput(isKnown ? library.resultType(*library.find(constant.string("name"))) : Type());
}

Value *Emitter::emitBuiltin(const std::string &name, const Expr &call) {
  if (const auto *builtin = std::ranges::find(builtins, name, &Builtin::name);
      builtin != std::end(builtins))
    return appendCall(builtin->kind, call)->addOutput({builtin->result});
  if (name == "print")
    return emitOp("prim::Print", call);

  std::span<const Expr> arguments = call.arguments();
  auto is = [&](std::string_view builtin, size_t count) {
    return name == builtin && arguments.size() == count;
  };
  if (is("annotate", 2))
    return emitAnnotate(library.resolveType(arguments[0]), arguments[1]);
  if (is("uninitialized", 1))
    return appendValue("prim::Uninitialized", {}, library.resolveType(arguments[0]));
  if (is("unchecked_cast", 2))
    return appendValue("prim::unchecked_cast", std::array{emit(arguments[1])},
                       library.resolveType(arguments[0]));
  if (is("isinstance", 2))
    return emitIsInstance(arguments[0], arguments[1]);
  if (is("getattr", 2))
    return emitGetAttr(emit(arguments[0]), attributeName(arguments[1]));
  if (!is("setattr", 3))
    fail("there is no builtin '{}' with {} arguments", name, arguments.size());
  Value *object = emit(arguments[0]);
  emitSetAttr(object, attributeName(arguments[1]), emit(arguments[2]));
  return nullptr;
}

Value *Emitter::emitToList(Type type, const Expr &tensor) {
  int64_t rank = 0;
  const Type *element = &type;
  for (; element->kind == Kind::List; element = &element->elements.front())
    ++rank;
  // The op takes the element's type as a position in this list.
  constexpr std::array elementKinds{Kind::Int, Kind::Float, Kind::Bool};
  int64_t code = std::ranges::find(elementKinds, element->kind) - elementKinds.begin();
  if (code == std::ssize(elementKinds))
    fail("tolist() cannot give a {}", type.str());
  return appendValue("prim::tolist",
                     std::array{emit(tensor), appendConstant(rank), appendConstant(code)},
                     std::move(type));
}

Value *Emitter::emitAnnotate(Type type, const Expr &operand) {
  if (operand.kind == Expr::Kind::Call && operand.operands[0].kind == Expr::Kind::Attribute &&
      operand.operands[0].name == "tolist")
    return emitToList(std::move(type), operand.operands[0].operands[0]);
  Value *value = emit(operand);
  const char *conversion = implicitConversionTo(type.kind);
  if (conversion && (value->type.kind == Kind::Tensor || value->type.kind == Kind::Any))
    return appendValue(conversion, {&value, 1}, std::move(type));
  return annotate(value, std::move(type));
}

Value *Emitter::emitIsInstance(const Expr &operand, const Expr &classes) {
  std::vector<Type> types;
  for (const Expr &item :
       classes.kind == Expr::Kind::Tuple ? std::span(classes.operands) : std::span(&classes, 1))
    types.push_back(library.resolveType(item));
  Node *node = append("prim::isinstance", std::array{emit(operand)});
  node->set("types", std::move(types));
  return node->addOutput({Kind::Bool});
}

} // namespace fusejit::torchscript
