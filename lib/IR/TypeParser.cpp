// Index expressions and types.

#include "Parser.h"

#include <algorithm>
#include <limits>

namespace fusejit {
namespace {

using Kind = Type::Kind;

/// Multiplying out copies operands, so each level of nesting can multiply an expression's size.
void checkSize(const Index &index) {
  constexpr size_t maxParts = 1024;
  if (index.complexity() > maxParts)
    fail("an index expression has more than {} parts", maxParts);
}

Index parseSum(Scanner &scanner);

Index makeVariable(Variable::Kind kind, std::string_view digits) {
  std::optional<int64_t> id = parseInteger(digits);
  if (!id || *id > std::numeric_limits<int>::max())
    fail("'{}' is not the number of a variable", digits);
  return Index(Variable{kind, static_cast<int>(*id)});
}

Index parseFactor(Scanner &scanner) {
  NestingGuard guard = scanner.nest();
  if (scanner.accept("*"))
    return Index(Variable{Variable::Kind::Unknown, 0});
  if (scanner.accept("-9223372036854775808"))
    return std::numeric_limits<int64_t>::min();
  if (scanner.accept("-"))
    return -parseFactor(scanner);
  if (scanner.accept("(")) {
    Index inner = parseSum(scanner);
    scanner.expect(")");
    return inner;
  }
  if (scanner.accept("SS(-")) {
    Index symbol = makeVariable(Variable::Kind::Size, scanner.takeWhile(isDigit, "a number"));
    scanner.expect(")");
    return symbol;
  }
  std::string_view word = scanner.peekWhile(isWordCharacter);
  if (word == "min" || word == "max") {
    scanner.take(word.size());
    scanner.expect("(");
    Indices operands = parseIndices(scanner, ")");
    if (operands.size() != 2)
      fail("{} takes two operands", word);
    return word == "min" ? min(operands[0], operands[1]) : max(operands[0], operands[1]);
  }
  if (std::optional<int64_t> constant = parseInteger(word)) {
    scanner.take(word.size());
    return *constant;
  }
  if (word.size() < 2 || !isDigit(word[1]) || word.find_first_of("dgist") != 0)
    scanner.failExpecting("an index expression");
  return makeVariable(static_cast<Variable::Kind>(word[0]), scanner.take(word.size()).substr(1));
}

Index parseProduct(Scanner &scanner) {
  NestingGuard guard = scanner.nest();
  for (Index result = parseFactor(scanner);; guard.deepen()) {
    checkSize(result);
    if (scanner.accept("//")) {
      result = floorDiv(result, parseFactor(scanner));
    } else if (scanner.accept("%")) {
      result = mod(result, parseFactor(scanner));
    } else if (scanner.accept("*")) {
      result = result * parseFactor(scanner);
    } else {
      return result;
    }
  }
}

Index parseSum(Scanner &scanner) {
  for (Index result = parseProduct(scanner);;) {
    checkSize(result);
    if (scanner.accept("+"))
      result = result + parseProduct(scanner);
    else if (scanner.accept("-"))
      result = result - parseProduct(scanner);
    else
      return result;
  }
}

Type parseTensorType(Scanner &scanner, std::optional<DType> dtype) {
  Type type{Kind::Tensor, dtype};
  if (!scanner.accept("("))
    return type;
  type.sizes.emplace();
  scanner.takeList(")", [&] {
    if (scanner.accept("strides")) {
      scanner.expect("=");
      scanner.expect("[");
      type.strides = parseIndices(scanner, "]");
    } else if (scanner.accept("requires_grad") || scanner.accept("device")) {
      scanner.expect("=");
      scanner.takeWhile([](char c) { return isWordCharacter(c) || c == ':'; }, "a value");
    } else {
      type.sizes->push_back(parseSum(scanner));
    }
  });
  if (type.sizes->size() > maxRank)
    fail("a tensor has more than {} dimensions", maxRank);
  if (std::ranges::any_of(
          *type.sizes, [](const Index &size) { return size.isConstant() && size.constant() < 0; }))
    fail("a tensor has a negative size");
  if (type.strides && type.strides->size() != type.sizes->size())
    fail("a tensor needs one stride for each size");
  return type;
}

/// PyTorch prints some containers with parentheses and others with brackets.
Type parseContainer(Scanner &scanner, Kind kind, std::optional<size_t> arity) {
  bool inBrackets = scanner.accept("[");
  if (!inBrackets)
    scanner.expect("(");
  Type type = Type::holding(kind, parseTypes(scanner, inBrackets ? "]" : ")"));
  if (arity && type.elements.size() != arity)
    fail("{} needs {} element types", type.str(), *arity);
  return type;
}

Type parseNamedTuple(Scanner &scanner) {
  Type type{Kind::Tuple};
  scanner.expect("(");
  scanner.takeList(")", [&] {
    scanner.takeWhile(isWordCharacter, "a field's name");
    scanner.expect(":");
    type.elements.push_back(parseType(scanner));
  });
  return type;
}

Type parseBaseType(Scanner &scanner) {
  if (scanner.accept("("))
    return Type::holding(Kind::Tuple, parseTypes(scanner, ")"));
  std::string name(scanner.takeWhile(isNameCharacter, "a type"));
  if (std::optional<DType> dtype = parseScalarTypeName(name); dtype || name == "Tensor")
    return parseTensorType(scanner, dtype);
  if (std::optional<Type> type = Type::named(name))
    return *type;
  if (name == "Dict")
    return parseContainer(scanner, Kind::Dict, 2);
  if (name == "Union")
    return parseContainer(scanner, Kind::Union, std::nullopt);
  if (name == "Future" || name == "Await")
    return parseContainer(scanner, name == "Future" ? Kind::Future : Kind::Await, 1);
  if (name == "NamedTuple")
    return parseNamedTuple(scanner);
  if ((name == "Enum" || name == "InterfaceType") && scanner.accept("<")) {
    name = fmt::format("{}<{}>", name, scanner.takeWhile(isNameCharacter, "a class"));
    scanner.expect(">");
  }
  if (scanner.sees("("))
    fail("the dtype '{}' is not supported", name);
  return Type::ofClass(std::move(name));
}

size_t heightOf(const Type &type) {
  size_t height = 0;
  for (const Type &element : type.elements)
    height = std::max(height, heightOf(element) + 1);
  return height;
}

} // namespace

Indices parseIndices(Scanner &scanner, std::string_view close) {
  Indices indices;
  scanner.takeList(close, [&] { indices.push_back(parseSum(scanner)); });
  return indices;
}

Type parseType(Scanner &scanner) {
  NestingGuard guard = scanner.nest();
  Type type = parseBaseType(scanner);
  // A suffix wraps the whole type, so its levels come on top of those within.
  for (size_t level = heightOf(type); level > 0; --level)
    guard.deepen();
  while (scanner.sees("[]") || scanner.sees("?")) {
    guard.deepen();
    Type outer{scanner.accept("[]") ? Kind::List : Kind::Optional};
    if (outer.kind == Kind::Optional)
      scanner.expect("?");
    outer.elements.push_back(std::move(type));
    type = std::move(outer);
  }
  return type;
}

std::vector<Type> parseTypes(Scanner &scanner, std::string_view close) {
  std::vector<Type> types;
  scanner.takeList(close, [&] { types.push_back(parseType(scanner)); });
  return types;
}

} // namespace fusejit
