// The values of attributes.

#include "Parser.h"
#include "Spelling.h"

#include <charconv>

namespace fusejit {
namespace {

/// The text spells a bool as an int, and a whole float may lack its point.
void convertToDeclared(Datum &datum, const Type &type) {
  if (datum.is<int64_t>() && type.kind == Type::Kind::Bool)
    datum = datum.get<int64_t>() != 0;
  else if (datum.is<int64_t>() && type.kind == Type::Kind::Float)
    datum = static_cast<double>(datum.get<int64_t>());
  else if (auto *list = std::get_if<List>(&datum); list && type.kind == Type::Kind::List)
    for (Datum &item : list->items)
      convertToDeclared(item, type.elements.at(0));
}

/// PyTorch prints any tensor of one element as `{x}`, whatever its rank.
void restoreRank(Datum &datum, const Type &type) {
  auto *tensor = std::get_if<Tensor>(&datum);
  if (!tensor || !type.sizes || *type.sizes != Indices(type.sizes->size(), 1))
    return;
  for (size_t dim = 0; dim < type.sizes->size(); ++dim) {
    tensor->sizes.append(1);
    tensor->strides.append(1);
  }
}

/// The length of a small tensor as PyTorch prints it, such as `1.0  2.5 [ CPUFloatType{2} ]`, or 0.
size_t printedTensorLength(std::string_view text) {
  // Ten elements at most, with the headings of their slices.
  constexpr size_t maxLength = 1024;
  text = text.substr(0, maxLength);
  size_t open = text.find_first_of("[]\"'{\n");
  if (open == std::string_view::npos || !text.substr(open).starts_with("[ "))
    return 0;
  std::string_view footer = text.substr(open, text.find(']', open) - open);
  bool isFooter = footer.contains("Type{") && footer.ends_with(' ');
  return isFooter ? open + footer.size() + 1 : 0;
}

class DatumParser {
public:
  DatumParser(Scanner &scanner, const Node &node) : scanner(scanner), node(node) {}

  Datum parse() {
    NestingGuard guard = scanner.nest();
    if (size_t length = printedTensorLength(scanner.rest()))
      return skipTensor(length);
    if (scanner.sees("<")) {
      size_t end = scanner.rest().find_first_of(">\n");
      if (end == std::string_view::npos || scanner.rest()[end] != '>')
        fail("'<' has no closing '>'");
      return skipTensor(end + 1);
    }
    if (scanner.sees("\"") || scanner.sees("'"))
      return scanner.takeString();
    if (!scanner.peekNumber().empty())
      return scanner.takeNumber();
    if (scanner.accept("["))
      return List{parseItems("]")};
    if (scanner.accept("(") || scanner.accept("tuple("))
      return Tuple{parseItems(")")};
    if (scanner.accept("{"))
      return parseBraces();
    return parseWord();
  }

  /// Whether the text left out the values of a tensor, or rounded them to a few digits.
  bool lacksValues = false;

private:
  Datum skipTensor(size_t length) {
    scanner.take(length);
    lacksValues = true;
    return None{};
  }

  std::vector<Datum> parseItems(std::string_view close) {
    std::vector<Datum> items;
    scanner.takeList(close, [&] { items.push_back(parse()); });
    return items;
  }

  Datum parseBraces() {
    Scanner ahead = scanner;
    std::string_view number = ahead.take(ahead.peekNumber().size());
    // A loaded module prints no dtypes. Its scalar tensors are nearly all Python numbers.
    if (!number.empty() && ahead.sees("}"))
      return parseElement(
          impliedDType(node).value_or(parseInteger(number) ? DType::Int64 : DType::Float64));
    Dict dict;
    scanner.takeList("}", [&] {
      dict.keys.push_back(parse());
      scanner.expect(":");
      dict.values.push_back(parse());
    });
    return dict;
  }

  /// What follows the opening brace of a zero-dimensional tensor.
  Datum parseElement(DType dtype) {
    std::string_view number = scanner.peekNumber();
    std::optional<Scalar> element;
    if (isFloat(dtype))
      element = parseFloat(number, dtype);
    else if (uint64_t bits = 0; dtype == DType::UInt64) {
      if (std::from_chars(number.begin(), number.end(), bits) ==
          std::from_chars_result{number.end(), std::errc()})
        element = Scalar::load(&bits, dtype);
    } else if (auto integer = parseInteger(number);
               integer && Scalar::fromInt(*integer, dtype).toInt() == *integer)
      element = Scalar::fromInt(*integer, dtype);
    if (!element)
      scanner.failExpecting(fmt::format("a value of {}", toString(dtype)));
    scanner.take(number.size());
    scanner.expect("}");
    return Tensor::scalar(*element);
  }

  Datum parseWord() {
    if (scanner.accept("True"))
      return true;
    if (scanner.accept("False"))
      return false;
    if (scanner.accept("None"))
      return None{};
    if (scanner.accept("annotate("))
      return parseAnnotated();
    std::string_view word = scanner.peekWhile(isNameCharacter);
    if (word.starts_with("__torch__.")) // A member of an enum.
      return std::string(scanner.take(word.size()));
    std::optional<DType> dtype = parseScalarTypeName(word);
    if (!dtype)
      scanner.failExpecting("a value");
    scanner.take(word.size());
    scanner.expect("{");
    return parseElement(*dtype);
  }

  /// The annotation repeats the output's type, so it is skipped.
  Datum parseAnnotated() {
    for (int open = 0; open != 0 || !scanner.accept(",");) {
      if (scanner.atEnd())
        scanner.failExpecting("','");
      open += static_cast<int>(scanner.sees("[")) - static_cast<int>(scanner.sees("]"));
      scanner.take(1);
    }
    Datum datum = parse();
    scanner.expect(")");
    return datum;
  }

  Scanner &scanner;
  const Node &node;
};

} // namespace

Attribute parseAttribute(Scanner &scanner, const Node &node, std::string_view name) {
  bool isValue = isConstantValue(node, name);
  if (scanner.sees("graph"))
    return std::shared_ptr<Graph>(parseGraph(scanner));
  if (scanner.accept("types[") || (name == "types" && scanner.accept("[")))
    return parseTypes(scanner, "]");
  if (name == "profiled_type")
    return std::vector{parseType(scanner)};
  if (!isValue && scanner.accept("("))
    return parseIndices(scanner, ")");

  DatumParser parser(scanner, node);
  Datum datum = parser.parse();
  if (parser.lacksValues)
    return MissingTensor{};
  if (isValue && node.outputs().size() == 1) {
    convertToDeclared(datum, node.output()->type);
    restoreRank(datum, node.output()->type);
  }
  return datum;
}

} // namespace fusejit
