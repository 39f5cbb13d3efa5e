#include "fusejit/Ops/Schema.h"

#include "fusejit/Support/Check.h"

#include <algorithm>
#include <charconv>

namespace fusejit {
namespace {

using Argument = Schema::Argument;
using Kind = Argument::Kind;

Kind parseKind(std::string_view name) {
  static const std::map<std::string_view, Kind> kinds{
      {"Any", Kind::Any},        {"t", Kind::Any},         {"Tensor", Kind::Tensor},
      {"Scalar", Kind::Scalar},  {"int", Kind::Int},       {"SymInt", Kind::Int},
      {"ScalarType", Kind::Int}, {"Layout", Kind::Layout}, {"MemoryFormat", Kind::Int},
      {"float", Kind::Float},    {"bool", Kind::Bool},     {"str", Kind::String},
      {"Device", Kind::Device}};
  if (!kinds.contains(name))
    fail("a schema cannot have the type '{}'; 'Any' takes every value", name);
  return kinds.at(name);
}

Abstract parseDefault(std::string_view text) {
  if (text == "None")
    return None();
  if (text == "True" || text == "False")
    return text == "True";
  if (text == "[]")
    return Abstract::container(Type::Kind::List, {});
  if (text.starts_with('\'') || text.starts_with('"'))
    return std::string(text.substr(1, text.size() - 2));
  double number = 0;
  if (text.empty() || std::from_chars(text.begin(), text.end(), number).ptr != text.end())
    fail("a schema cannot have the default '{}'", text);
  if (text.find_first_of(".e") != std::string_view::npos)
    return number;
  return Index(static_cast<int64_t>(number));
}

/// Such as "int[1]? dim=None".
Argument parseArgument(std::string_view text) {
  std::string_view type = text.substr(0, text.find(' '));
  if (type.size() + 1 >= text.size())
    fail("the argument '{}' needs a type and a name", text);
  std::string_view rest = text.substr(type.size() + 1);
  Argument argument{std::string(rest.substr(0, rest.find('=')))};
  argument.kind = parseKind(type.substr(0, type.find_first_of("(?[")));
  argument.optional = type.ends_with('?');
  argument.list = type.contains('[');
  argument.writesContainer =
      text.find("!)") < type.size() && (!type.starts_with("Tensor") || type.contains("]("));
  argument.optionalItems = type.contains("?[");
  argument.takesItem = argument.list && !type.contains("[]");
  if (argument.name.size() < rest.size())
    argument.defaultValue = parseDefault(rest.substr(argument.name.size() + 1));
  return argument;
}

Type::Kind roughType(std::string_view result) {
  if (result == "t" || result == "t?" || result == "Any")
    return Type::Kind::Any;
  if (result != "()" &&
      (result.ends_with("[]") || result.starts_with('(') || result.starts_with("Dict")))
    return Type::Kind::List;
  return result.starts_with("Tensor") ? Type::Kind::Tensor : Type::Kind::Int;
}

bool matchesKind(Kind kind, const Abstract &given, bool lenient) {
  switch (kind) {
  case Kind::Any:
    return true;
  case Kind::Tensor:
    return given.isTensor() || (lenient && given.isNumber());
  case Kind::Scalar:
    return given.isNumber() ||
           (lenient && given.isTensor() &&
            (given.is<LiveTensor>() ? given.get<LiveTensor>()->rank() == 0
                                    : given.get<TensorObject>().sizes().empty()));
  case Kind::Int:
  case Kind::Layout:
    return given.is<Index>();
  case Kind::Float:
    return given.isFloat() || given.is<Index>();
  case Kind::Bool:
    return given.is<bool>();
  default:
    return given.is<std::string>();
  }
}

bool matches(const Argument &argument, const Abstract &given, bool lenient) {
  if (given.is<Opaque>() && argument.list)
    throw NeedsRuntime();
  if (argument.optional && given.is<None>())
    return true;
  if (!argument.list || (argument.takesItem && !given.isSequence()))
    return matchesKind(argument.kind, given, lenient);
  auto fits = [&](const Abstract &item) {
    return (argument.optionalItems && item.is<None>()) ||
           matchesKind(argument.kind, item, /*lenient=*/false);
  };
  return given.isSequence() &&
         (argument.kind == Kind::Any || std::ranges::all_of(given.items(), fits));
}

} // namespace

Schema Schema::parse(std::string_view text) {
  size_t open = text.find('(');
  size_t close = text.rfind(") -> ");
  if (open >= close || close == std::string_view::npos || text.find("::") > open)
    fail("a schema has the form 'namespace::name(Type argument, ...) -> Type'");
  Schema schema{std::string(text.substr(0, std::min(open, text.find('.'))))};
  auto marks = [&](std::string_view mark) { return text.substr(close).contains(mark); };
  schema.viewMayBeSelf = marks("(a|self)");
  schema.viewsLoneOperand = marks("(lone)");
  schema.returns = marks("(a)") || schema.viewMayBeSelf ? Returns::View
                   : marks("(self)")                    ? Returns::SelfIfUnchanged
                                                        : Returns::New;
  schema.readsStrides = text.contains("Tensor(strided)");
  schema.returnsTuple = marks("-> (");
  schema.result = roughType(text.substr(close + 5));
  schema.writesFirst = text.contains("!)");
  schema.touchesTensors = text.find("Tensor", open) != std::string_view::npos;
  bool keywordOnly = false;
  for (std::string_view rest = text.substr(open + 1, close - open - 1); !rest.empty();) {
    std::string_view item = rest.substr(0, rest.find(", "));
    rest.remove_prefix(std::min(rest.size(), item.size() + 2));
    if (item == "...")
      schema.variadic = true;
    else if (item == "*")
      keywordOnly = true;
    else
      schema.arguments.emplace_back(parseArgument(item)).keywordOnly = keywordOnly;
  }
  return schema;
}

bool Schema::mayTake(std::span<const Type::Kind> positional) const {
  for (size_t i = 0; i < std::min(positional.size(), arguments.size()); ++i) {
    const Argument &argument = arguments[i];
    bool takesTensor =
        !argument.list &&
        (argument.kind == Kind::Any ||
         (touchesTensors && (argument.kind == Kind::Tensor || argument.kind == Kind::Scalar)));
    if (positional[i] == Type::Kind::Tensor ? !takesTensor
        : positional[i] == Type::Kind::List ? !argument.list && argument.kind != Kind::Any
                                            : positional[i] == Type::Kind::Int && argument.list &&
                                                  !argument.optional && !argument.takesItem)
      return false;
  }
  return positional.size() <= arguments.size() || variadic;
}

std::optional<std::vector<Abstract>> Schema::bind(std::span<const Abstract> given,
                                                  std::span<const std::string> keywords,
                                                  bool lenient) const {
  size_t positional = given.size() - keywords.size();
  if (positional > arguments.size() && !variadic)
    return std::nullopt;
  std::vector<Abstract> bound;
  bound.reserve(arguments.size() + variadic);
  size_t keywordsUsed = 0;
  for (const Argument &argument : arguments) {
    auto keyword = std::ranges::find(keywords, argument.name);
    if (bound.size() < positional) {
      // Only printed IR passes a keyword-only argument by position, and it omits no argument.
      if (argument.keywordOnly && positional < arguments.size())
        return std::nullopt;
      bound.push_back(given[bound.size()]);
    } else if (keyword != keywords.end()) {
      bound.push_back(given[positional + (keyword - keywords.begin())]);
      ++keywordsUsed;
    } else if (argument.defaultValue) {
      bound.push_back(*argument.defaultValue);
    } else {
      return std::nullopt;
    }
    if (!matches(argument, bound.back(), lenient))
      return std::nullopt;
  }
  if (keywordsUsed != keywords.size())
    return std::nullopt;
  if (variadic) {
    auto rest = given.first(positional).subspan(std::min(positional, arguments.size()));
    bound.push_back(Abstract::container(Type::Kind::List, {rest.begin(), rest.end()}));
  }
  return bound;
}

} // namespace fusejit
