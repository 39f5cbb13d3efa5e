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
      {"Any", Kind::Any},       {"t", Kind::Any},
      {"Tensor", Kind::Tensor}, {"Scalar", Kind::Scalar},
      {"int", Kind::Int},       {"ScalarType", Kind::Int},
      {"Layout", Kind::Layout}, {"MemoryFormat", Kind::Int},
      {"float", Kind::Float},   {"bool", Kind::Bool},
      {"str", Kind::String},    {"Device", Kind::Device}};
  require(kinds.contains(name), "a schema uses known types");
  return kinds.at(name);
}

Abstract parseDefault(std::string_view text) {
  if (text == "None")
    return None();
  if (text == "True" || text == "False")
    return text == "True";
  if (text == "[]")
    return Abstract::container(Type::Kind::List, {});
  if (text.starts_with('\''))
    return std::string(text.substr(1, text.size() - 2));
  double number = 0;
  std::from_chars(text.begin(), text.end(), number);
  if (text.find_first_of(".e") != std::string_view::npos)
    return number;
  return Index(static_cast<int64_t>(number));
}

/// Such as "int[1]? dim=None".
Argument parseArgument(std::string_view text) {
  std::string_view type = text.substr(0, text.find(' '));
  std::string_view rest = text.substr(type.size() + 1);
  Argument argument{std::string(rest.substr(0, rest.find('=')))};
  argument.kind = parseKind(type.substr(0, type.find_first_of("(?[")));
  argument.optional = type.ends_with('?');
  argument.list = type.find('[') != std::string_view::npos;
  argument.optionalItems = type.find("?[") != std::string_view::npos;
  argument.takesItem = argument.list && type.find("[]") == std::string_view::npos;
  if (argument.name.size() < rest.size())
    argument.defaultValue = parseDefault(rest.substr(argument.name.size() + 1));
  return argument;
}

bool matchesKind(Kind kind, const Abstract &given, bool lenient) {
  switch (kind) {
  case Kind::Any:
    return true;
  case Kind::Tensor:
    return given.is<TensorObject>() || (lenient && given.isNumber());
  case Kind::Scalar:
    return given.isNumber() ||
           (lenient && given.is<TensorObject>() && given.get<TensorObject>().read().rank() == 0);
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
  if (argument.optional && given.is<None>())
    return true;
  if (!argument.list || (argument.takesItem && !given.isSequence()))
    return matchesKind(argument.kind, given, lenient);
  return given.isSequence() && std::ranges::all_of(given.items(), [&](const Abstract &item) {
           return (argument.optionalItems && item.is<None>()) ||
                  matchesKind(argument.kind, item, /*lenient=*/false);
         });
}

} // namespace

Schema Schema::parse(std::string_view text) {
  size_t open = text.find('(');
  size_t close = text.rfind(") -> ");
  require(open < close && close != std::string_view::npos, "a schema has arguments and a result");
  Schema schema{std::string(text.substr(0, std::min(open, text.find('.'))))};
  schema.returnsAlias = text.substr(close).find("(a)") != std::string_view::npos;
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

std::optional<std::vector<Abstract>> Schema::bind(std::span<const Abstract> given,
                                                  std::span<const std::string> keywords,
                                                  bool lenient) const {
  size_t positional = given.size() - keywords.size();
  if (positional > arguments.size() && !variadic)
    return std::nullopt;
  std::vector<Abstract> bound;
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
