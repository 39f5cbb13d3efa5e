#include "SourceLibrary.h"

#include "DataLoader.h"
#include "Upgraders.h"
#include "fusejit/IR/Scanner.h"
#include "fusejit/Support/Containers.h"

#include <algorithm>

namespace fusejit::torchscript {
namespace {

using Kind = Type::Kind;

/// Named tuples of named tuples can expand exponentially.
constexpr size_t maxTypeParts = 10'000;

struct Generic {
  std::string_view name;
  Kind kind;
  /// Zero for any number.
  size_t arity;
};

constexpr Generic generics[] = {{"List", Kind::List, 1},   {"Optional", Kind::Optional, 1},
                                {"Dict", Kind::Dict, 2},   {"Tuple", Kind::Tuple, 0},
                                {"Union", Kind::Union, 0}, {"Future", Kind::Future, 1},
                                {"Await", Kind::Await, 1}};

bool isEnumMember(const Statement &statement) {
  return statement.kind == Statement::Kind::Assign && statement.value &&
         statement.value->kind == Expr::Kind::Literal;
}

} // namespace

bool derivesFrom(const Statement &definition, std::string_view base) {
  return definition.kind == Statement::Kind::Class && definition.value &&
         definition.value->dottedName() == base;
}

std::optional<Declaration> declarationOf(const Statement &statement) {
  if (statement.kind != Statement::Kind::Assign)
    return std::nullopt;
  const Expr &target = *statement.target;
  if (target.kind == Expr::Kind::Name && statement.annotation)
    return Declaration{target.name, &*statement.annotation};
  // A name that is no identifier is declared as `__annotations__["0"] = Type`.
  if (target.kind == Expr::Kind::Subscript && statement.value)
    if (const auto *name = target.operands[1].literal.getIf<std::string>())
      return Declaration{*name, &*statement.value};
  return std::nullopt;
}

std::string SourceLibrary::fileOf(std::string_view name) {
  std::string module(name.substr(0, name.rfind('.')));
  std::ranges::replace(module, '.', '/');
  return "code/" + module + ".py";
}

const SourceLibrary::File &SourceLibrary::load(const std::string &path) {
  if (auto found = files.find(path); found != files.end())
    return found->second;
  std::vector<Statement> statements;
  if (path == fileOf(upgraderModule)) {
    statements = parseSource(upgraderSource(), budget);
  } else if (archive.has(path)) {
    std::string text = archive.read(path);
    withPlace(path, [&] {
      statements = parseSource(text, budget, debugRecords.emplace_back(archive, path));
      upgradeOperators(statements, version);
    });
  }
  File &file = files[path];
  for (Statement &statement : statements)
    if (std::string name = statement.name; !name.empty())
      file.insert_or_assign(std::move(name), std::move(statement));
  return file;
}

const Statement *SourceLibrary::find(const std::string &name) {
  size_t dot = name.rfind('.');
  if (dot == std::string::npos)
    return nullptr;
  const File &file = load(fileOf(name));
  auto found = file.find(std::string_view(name).substr(dot + 1));
  if (found == file.end())
    return nullptr;
  if (everFound.insert(&found->second).second)
    untaken.push_back({name, &found->second});
  return &found->second;
}

const Statement &SourceLibrary::findClass(const std::string &name) {
  const Statement *definition = find(name);
  if (!definition || definition->kind != Statement::Kind::Class)
    fail("the archive has no source for the class '{}'", name);
  return *definition;
}

const Statement *SourceLibrary::findMember(const Statement &definition, std::string_view name) {
  auto [entry, isNew] = members.try_emplace(&definition);
  auto &byName = entry->second;
  if (isNew)
    for (const Statement &statement : definition.body) {
      if (statement.kind == Statement::Kind::Function)
        byName.emplace(statement.name, &statement);
      else if (std::optional<Declaration> field = declarationOf(statement))
        byName.emplace(field->name, &statement);
    }
  auto found = byName.find(name);
  return found == byName.end() ? nullptr : found->second;
}

std::optional<SourceLibrary::Definition> SourceLibrary::takeFound() {
  if (untaken.empty())
    return std::nullopt;
  Definition definition = std::move(untaken.front());
  untaken.pop_front();
  return definition;
}

Type SourceLibrary::resolveType(const Expr &annotation) {
  size_t parts = 0;
  return resolveType(annotation, parts);
}

Type SourceLibrary::resolveType(const Expr &annotation, size_t &parts) {
  NestingGuard guard(typeDepth);
  if (++parts > maxTypeParts)
    fail("a type has more than the limit of {} parts", maxTypeParts);
  budget.spend(sizeof(Type));
  if (annotation.kind == Expr::Kind::Literal && annotation.literal.is<None>())
    return {Kind::None};
  if (std::string name = annotation.dottedName(); !name.empty()) {
    budget.spend(name.size());
    std::optional<Type> plain = Type::named(name);
    return plain ? *plain : resolveClass(name, parts);
  }
  if (annotation.kind != Expr::Kind::Subscript)
    fail("expected a type");

  std::string name = annotation.operands.front().dottedName();
  std::vector<Type> elements;
  for (const Expr &argument : annotation.arguments())
    if (argument.kind != Expr::Kind::Tuple || !argument.operands.empty()) // As in Tuple[()].
      elements.push_back(resolveType(argument, parts));
  if (name == "Final" && elements.size() == 1)
    return elements.front();
  const auto *generic = std::ranges::find(generics, name, &Generic::name);
  if (generic == std::end(generics) || (generic->arity != 0 && generic->arity != elements.size()))
    fail("the type {} with {} parameters is not supported", name, elements.size());
  return Type::holding(generic->kind, std::move(elements));
}

Type SourceLibrary::resolveClass(const std::string &name, size_t &parts) {
  const Statement *definition = find(name);
  if (!definition || !derivesFrom(*definition, "NamedTuple"))
    return Type::ofClass(name);
  budget.spend(definition->body.size());
  Type tuple{Kind::Tuple};
  for (const Statement &statement : definition->body)
    if (std::optional<Declaration> field = declarationOf(statement))
      tuple.elements.push_back(resolveType(*field->annotation, parts));
  return tuple;
}

Type SourceLibrary::memberType(const Type &owner, std::string_view name) {
  const Statement *definition = owner.kind == Kind::Class ? find(owner.name) : nullptr;
  const Statement *member = definition ? findMember(*definition, name) : nullptr;
  if (!member)
    return {};
  return member->kind == Statement::Kind::Function
             ? resultType(*member)
             : resolveType(*declarationOf(*member)->annotation);
}

Type SourceLibrary::resultType(const Statement &function) {
  return function.annotation ? resolveType(*function.annotation) : Type();
}

std::optional<Dict> SourceLibrary::enumNames(const Type &type) {
  const Statement *definition = type.kind == Kind::Class ? find(type.name) : nullptr;
  if (!definition || !derivesFrom(*definition, "Enum"))
    return std::nullopt;
  Dict names;
  for (const Statement &member : definition->body) {
    budget.spend(sizeof(Datum));
    if (isEnumMember(member)) {
      budget.spend(heapBytes(member.value->literal) + member.target->name.size());
      names.keys.push_back(member.value->literal);
      names.values.emplace_back(member.target->name);
    }
  }
  return names;
}

std::optional<Datum> SourceLibrary::constantValue(const Expr &expr) {
  if (expr.kind == Expr::Kind::Literal)
    return expr.literal;
  if (expr.kind == Expr::Kind::Call && expr.arguments().size() == 1 &&
      expr.operands[1].literal.is<std::string>() && expr.operands[0].dottedName() == "torch.device")
    return expr.operands[1].literal;
  if (expr.kind != Expr::Kind::Attribute)
    return std::nullopt;

  std::string owner = expr.operands.front().dottedName();
  if (owner == "CONSTANTS") {
    std::optional<int64_t> index = parseInteger(std::string_view(expr.name).substr(1));
    if (!index || *index >= std::ssize(constants))
      fail("the archive has no constant {}", expr.name);
    budget.spend(heapBytes(constants[*index]));
    return constants[*index];
  }
  if (owner.starts_with("__torch__."))
    if (std::optional<Dict> names = enumNames(Type::ofClass(owner)))
      for (size_t index = 0; index < names->keys.size(); ++index)
        if (names->values[index].get<std::string>() == expr.name)
          return names->keys[index];
  return std::nullopt;
}

Datum SourceLibrary::evaluateDefault(const Expr &expr) {
  if (std::optional<Datum> constant = constantValue(expr))
    return *std::move(constant);
  bool isCall = expr.kind == Expr::Kind::Call;
  std::string callee = isCall ? expr.operands.front().dottedName() : "";
  if (callee == "annotate" && expr.arguments().size() == 2)
    return evaluateDefault(expr.operands.back());

  std::vector<Datum> items;
  for (const Expr &item : isCall ? expr.arguments() : std::span(expr.operands))
    items.push_back(evaluateDefault(item));
  if (expr.kind == Expr::Kind::List)
    return List{std::move(items)};
  if (expr.kind == Expr::Kind::Dict)
    return dictOfPairs(std::move(items));
  const Statement *definition = find(callee);
  if (expr.kind != Expr::Kind::Tuple && !(definition && derivesFrom(*definition, "NamedTuple")))
    fail("a default value is not a constant");
  return Tuple{std::move(items)};
}

} // namespace fusejit::torchscript
