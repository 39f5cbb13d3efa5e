// Variables and control flow. A variable that a block assigns becomes an output of its node.

#include "Emitter.h"
#include "fusejit/Support/Check.h"

#include <limits>
#include <utility>

namespace fusejit::torchscript {
namespace {

void collectTargets(const Expr &target, std::set<std::string> &names) {
  if (target.kind == Expr::Kind::Name)
    names.insert(target.name);
  else if (target.kind == Expr::Kind::Tuple)
    for (const Expr &item : target.operands)
      collectTargets(item, names);
}

void collectAssigned(std::span<const Statement> statements, std::set<std::string> &names) {
  for (const Statement &statement : statements) {
    if (statement.target)
      collectTargets(*statement.target, names);
    collectAssigned(statement.body, names);
    collectAssigned(statement.otherwise, names);
  }
}

Type joinTypes(const Value *a, const Value *b) {
  return Type::join(withoutShapes(a->type), withoutShapes(b->type));
}

const Expr &tripCountOf(const Statement &loop) {
  const Expr &range = *loop.value;
  if (range.kind != Expr::Kind::Call || range.operands.front().dottedName() != "range" ||
      range.arguments().size() != 1)
    fail("a saved 'for' loop runs over range(n)");
  return range.operands.back();
}

} // namespace

Function Emitter::emitFunction(SourceLibrary &library, const Statement &definition) {
  Function function{std::make_unique<Graph>()};
  Emitter emitter(library, *function.graph);
  try {
    function.arguments = emitter.emitBody(definition);
  } catch (const Error &) {
    // Only now is the line known.
    withPlace(fmt::format("line {}", emitter.line), [] { throw; });
  }
  return function;
}

Node *Emitter::append(std::string kind, std::span<Value *const> inputs) {
  library.budget.spend(place.size());
  Node *node = block->append(graph.create(std::move(kind), inputs));
  node->place = place;
  return node;
}

Value *Emitter::appendValue(std::string kind, std::span<Value *const> inputs, Type type) {
  return append(std::move(kind), inputs)->addOutput(std::move(type));
}

Value *Emitter::appendConstant(Datum value) {
  return block->append(graph.createConstant(std::move(value)))->output();
}

Value *Emitter::lookUp(const std::string &name) const {
  for (size_t level = scopes.size(); level-- > 0;)
    if (auto found = scopes[level].find(name); found != scopes[level].end())
      return found->second;
  return nullptr;
}

void Emitter::bind(const std::string &name, Value *value) {
  // Each branch or loop around an assignment binds the variable again, to a new value.
  library.budget.spend(sizeof(Value) + name.size() + heapBytes(value->type));
  if (value->name.empty())
    value->name = name;
  scopes.back()[name] = value;
}

Emitter::Scope Emitter::within(Block *inner, const std::function<void()> &emit) {
  Block *outer = std::exchange(block, inner);
  scopes.emplace_back();
  emit();
  Scope assigned = std::move(scopes.back());
  scopes.pop_back();
  block = outer;
  return assigned;
}

std::vector<Argument> Emitter::emitBody(const Statement &definition) {
  line = definition.line;
  std::vector<Argument> arguments;
  for (const Statement &parameter : definition.parameters) {
    Type type = parameter.annotation ? library.resolveType(*parameter.annotation)
                                     : Type{Type::Kind::Tensor};
    bind(parameter.name, block->addInput(type));
    arguments.push_back({parameter.name, std::move(type)});
    if (parameter.value)
      arguments.back().defaultValue = library.evaluateDefault(*parameter.value);
  }

  std::span body(definition.body);
  if (body.empty() || body.back().kind != Statement::Kind::Return) {
    emitStatements(body);
    block->addOutput(appendConstant(None{}));
  } else {
    emitStatements(body.first(body.size() - 1));
    line = body.back().line;
    block->addOutput(annotate(emit(*body.back().value), library.resultType(definition)));
  }
  return arguments;
}

void Emitter::emitStatements(std::span<const Statement> statements) {
  for (const Statement &statement : statements) {
    line = statement.line;
    std::string_view outer = std::exchange(place, statement.place);
    emitStatement(statement);
    place = outer;
  }
}

void Emitter::emitStatement(const Statement &statement) {
  switch (statement.kind) {
  case Statement::Kind::Evaluate:
    // emit() would add a None for a call that has no result.
    if (statement.value->kind == Expr::Kind::Call)
      emitCall(*statement.value);
    else
      emit(*statement.value);
    return;
  case Statement::Kind::Assign:
    return emitAssignment(statement);
  case Statement::Kind::If:
    return emitIf(statement);
  case Statement::Kind::For:
  case Statement::Kind::While:
    return emitLoop(statement);
  case Statement::Kind::With:
    return emitWith(statement);
  case Statement::Kind::Function:
    return emitClosure(statement);
  case Statement::Kind::Return:
    fail("torch.jit.save writes 'return' only at the end of a function");
  case Statement::Kind::Class:
    fail("a class cannot be defined in a function");
  }
}

void Emitter::emitAssignment(const Statement &statement) {
  if (!statement.value)
    return;
  const Expr &target = *statement.target;
  const Expr &source = *statement.value;
  // `a, b = b, a` needs no tuple.
  if (target.kind == Expr::Kind::Tuple && source.kind == Expr::Kind::Tuple &&
      target.operands.size() == source.operands.size()) {
    std::vector<Value *> values = emitAll(source.operands);
    for (size_t index = 0; index < values.size(); ++index)
      assign(target.operands[index], values[index]);
    return;
  }
  Value *value = emit(source);
  if (statement.annotation)
    annotate(value, library.resolveType(*statement.annotation));
  assign(target, value);
}

void Emitter::assign(const Expr &target, Value *value) {
  if (target.kind == Expr::Kind::Name)
    return bind(target.name, value);
  if (target.kind == Expr::Kind::Attribute)
    return emitSetAttr(emit(target.operands.front()), target.name, value);
  if (target.kind != Expr::Kind::Tuple)
    fail("only variables and attributes can be assigned to");
  bool isList = value->type.kind == Type::Kind::List;
  Node *unpack = append(isList ? "prim::ListUnpack" : "prim::TupleUnpack", {&value, 1});
  for (const Expr &item : target.operands) {
    Value *part = unpack->addOutput(itemType(value->type, std::ssize(unpack->outputs())));
    library.budget.spend(heapBytes(part->type));
    assign(item, part);
  }
}

void Emitter::emitIf(const Statement &statement) {
  Node *node = append("prim::If", std::array{emit(*statement.value)});
  Scope onTrue = within(node->addBlock(), [&] { emitStatements(statement.body); });
  Scope onFalse = within(node->addBlock(), [&] { emitStatements(statement.otherwise); });

  // A branch that leaves a variable alone passes on its earlier value, if it has one.
  for (const auto &[name, value] : onTrue)
    onFalse.emplace(name, lookUp(name));
  for (const auto &[name, ifFalse] : onFalse) {
    Value *ifTrue = onTrue.emplace(name, lookUp(name)).first->second;
    if (!ifTrue || !ifFalse)
      continue;
    node->blocks()[0]->addOutput(ifTrue);
    node->blocks()[1]->addOutput(ifFalse);
    bind(name, node->addOutput(joinTypes(ifTrue, ifFalse)));
  }
}

void Emitter::emitLoop(const Statement &statement) {
  bool isFor = statement.kind == Statement::Kind::For;
  Value *tripCount =
      isFor ? emit(tripCountOf(statement)) : appendConstant(std::numeric_limits<int64_t>::max());
  Value *condition = isFor ? appendConstant(true) : emit(*statement.value);
  Node *loop = append("prim::Loop", std::array{tripCount, condition});

  std::set<std::string> carried;
  collectAssigned({&statement, 1}, carried);
  std::erase_if(carried, [&](const std::string &name) { return !lookUp(name); });
  within(loop->addBlock(), [&] {
    Value *counter = block->addInput({Type::Kind::Int});
    for (const std::string &name : carried) {
      loop->addInput(lookUp(name));
      bind(name, block->addInput(withoutShapes(lookUp(name)->type)));
    }
    if (isFor)
      assign(*statement.target, counter);
    emitStatements(statement.body);
    block->addOutput(isFor ? condition : emit(*statement.value));
    for (const std::string &name : carried)
      block->addOutput(lookUp(name));
  });

  const Block &body = *loop->blocks().front();
  for (const std::string &name : carried) {
    size_t index = loop->outputs().size() + 1;
    body.inputs()[index]->type = joinTypes(body.inputs()[index], body.outputs()[index]);
    bind(name, loop->addOutput(body.inputs()[index]->type));
  }
}

void Emitter::emitWith(const Statement &statement) {
  Value *manager = emit(*statement.value);
  Value *entered =
      appendValue("prim::Enter", {&manager, 1}, library.memberType(manager->type, "__enter__"));
  if (statement.target)
    assign(*statement.target, entered);
  emitStatements(statement.body);
  appendValue("prim::Exit", {&manager, 1});
}

/// The closure's block reads what it captures straight from the enclosing scopes.
void Emitter::emitClosure(const Statement &definition) {
  Node *closure = append("prim::Closure");
  within(closure->addBlock(), [&] { emitBody(definition); });
  bind(definition.name, closure->addOutput({Type::Kind::Function}));
}

} // namespace fusejit::torchscript
