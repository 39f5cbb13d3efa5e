#include "Records.h"

#include "fusejit/IR/Scanner.h"
#include "fusejit/Support/JsonDocument.h"

#include <algorithm>

namespace fusejit::pt2 {
namespace {

const Index unknownSize(Variable{Variable::Kind::Unknown, 0});

Json::const_iterator onlyEntry(const Json &record) {
  if (!record.is_object() || record.size() != 1)
    fail("expected a record of one field, but got a JSON {}", record.type_name());
  return record.begin();
}

/// JSON has no infinity or NaN, so those are strings.
double floatOf(const Json &number) {
  if (!number.is_string())
    return number;
  if (number == "NaN")
    return std::numeric_limits<double>::quiet_NaN();
  if (number != "Infinity" && number != "-Infinity")
    fail("{} is not a number", number.dump());
  return std::numeric_limits<double>::infinity() * (number == "Infinity" ? 1 : -1);
}

/// The schema numbers dtypes from one, and in an order of its own past bool.
int64_t scalarTypeCodeOf(int64_t number) {
  static const std::map<int64_t, int64_t> later{{13, 15}, {28, 27}, {29, 24}, {30, 23}, {31, 26},
                                                {32, 25}, {33, 44}, {34, 28}, {35, 29}};
  constexpr int64_t boolNumber = 12;
  if (number < 1 || (number > boolNumber && !later.contains(number)))
    fail("the dtype number {} is not known", number);
  return number <= boolNumber ? number - 1 : later.at(number);
}

constexpr int64_t stridedLayout = 7;

Datum keyOf(const Json &key) {
  return key.is_string() ? Datum(key.get<std::string>()) : Datum(integerOf(key));
}

Tree treeOf(const Json &spec, size_t &depth) {
  NestingGuard guard(depth);
  Tree tree;
  if (spec.at("type").is_null())
    return tree;
  for (const Json &child : spec.at("children_spec"))
    tree.children.push_back(treeOf(child, depth));
  tree.kind = spec.at("type") == "builtins.list" ? Type::Kind::List : Type::Kind::Tuple;
  Json keys = spec.at("context");
  if (spec.at("type") == "collections.namedtuple") {
    tree.tupleName = keys;
    return tree;
  }
  if (keys.is_string()) {
    checkJsonNesting(keys.get_ref<const std::string &>());
    keys = Json::parse(keys.get<std::string>(), nullptr, /*allow_exceptions=*/false);
  }
  // A defaultdict's context holds its keys, and a dataclass's starts with its fields.
  if (keys.is_object())
    keys = keys.value("dict_context", Json());
  else if (keys.is_array() && !keys.empty() && keys[0].is_array())
    keys = Json(keys[0]);
  if (keys.is_array() && keys.size() == tree.children.size()) {
    tree.kind = Type::Kind::Dict;
    std::ranges::transform(keys, std::back_inserter(tree.keys), keyOf);
  }
  return tree;
}

/// Python's ints have no end, but no size lies beyond int64.
int64_t boundOf(const Json &bound) {
  return bound.get<double>() >= 0x1p63 ? std::numeric_limits<int64_t>::max() : integerOf(bound);
}

bool isLinear(const Index &size) {
  return size.terms().size() == 1 && size.terms()[0].factors.size() == 1;
}

/// Reads sympy's `srepr`, such as "Add(Symbol('s0', integer=True), Integer(1))".
std::optional<Index> parseSize(Scanner &in,
                               const std::function<Index(const std::string &)> &symbol) {
  NestingGuard guard = in.nest();
  std::string_view function = in.takeWhile(isWordCharacter, "a function");
  if (!in.accept("("))
    return std::nullopt;
  std::optional<Index> result;
  if (function == "Symbol") {
    result = symbol(in.takeString());
    while (in.accept(","))
      in.takeWhile([](char c) { return isWordCharacter(c) || c == '='; }, "an assumption");
  } else if (function == "Integer") {
    if (auto number = parseInteger(in.take(in.peekNumber().size())))
      result = *number;
  } else if (function == "Add" || function == "Mul") {
    result = parseSize(in, symbol);
    while (result && in.accept(",")) {
      std::optional<Index> next = parseSize(in, symbol);
      result = !next ? next : function == "Add" ? *result + *next : *result * *next;
      // Only a size that is linear in one symbol is of use, and products of sums grow
      // exponentially.
      if (result && !result->isConstant() && !isLinear(*result))
        return std::nullopt;
    }
  }
  return in.accept(")") ? result : std::nullopt;
}

Type tensorType(const Json &tensorMeta, Indices sizes) {
  if (sizes.size() > maxRank)
    fail("a tensor has {} dimensions; the limit is {}", sizes.size(), maxRank);
  for (const Index &size : sizes)
    if (size.isConstant() && size.constant() < 0)
      fail("a tensor has the negative size {}", size.constant());
  return Type::tensor(dtypeOf(tensorMeta), std::move(sizes));
}

} // namespace

int64_t integerOf(const Json &number) {
  if (number.is_number_float())
    fail("expected an integer of 64 bits, but got {}", number.dump());
  return number;
}

Choice::Choice(const Json &record)
    : kind(onlyEntry(record).key()), value(onlyEntry(record).value()) {}

std::optional<Datum> literalOf(const Choice &argument) {
  const auto &[kind, value] = argument;
  static const std::map<std::string_view, std::string_view> itemKinds{
      {"as_ints", "as_int"},       {"as_floats", "as_float"},   {"as_bools", "as_bool"},
      {"as_strings", "as_string"}, {"as_int_lists", "as_ints"}, {"as_float_lists", "as_floats"}};
  if (auto item = itemKinds.find(kind); item != itemKinds.end()) {
    List list;
    for (const Json &each : value)
      list.items.push_back(*literalOf(Choice(Json{{item->second, each}})));
    return list;
  }
  if (kind == "as_none")
    return None();
  if (kind == "as_int")
    return integerOf(value);
  if (kind == "as_float")
    return floatOf(value);
  if (kind == "as_bool")
    return value.get<bool>();
  if (kind == "as_string")
    return value.get<std::string>();
  if (kind == "as_device")
    return value.at("type").get<std::string>();
  if (kind == "as_scalar_type")
    return scalarTypeCodeOf(integerOf(value));
  if (kind == "as_layout")
    return int64_t{value != stridedLayout};
  if (kind == "as_memory_format")
    return value == 1 ? 0 : value == 4 ? 1 : integerOf(value);
  return std::nullopt;
}

DType dtypeOf(const Json &tensorMeta) {
  if (tensorMeta.at("layout") != stridedLayout)
    fail("sparse tensors are not supported");
  auto dtype = fromScalarTypeCode(scalarTypeCodeOf(integerOf(tensorMeta.at("dtype"))));
  if (!dtype)
    fail("complex and 8-bit float tensors are not supported");
  return *dtype;
}

Index Symbols::symbolNamed(const std::string &name) {
  Variable symbol = names.symbolFor(name);
  Dimension &dimension = names.dimensions[symbol.id];
  if (auto range = ranges.find(name); range != ranges.end()) {
    // Export assumes sizes of at least 2, but like PyTorch's own check this lets 0 and 1 pass.
    if (const Json &low = range->at("min_val"); !low.is_null() && low > 2)
      dimension.min = boundOf(low);
    if (const Json &high = range->at("max_val"); !high.is_null())
      dimension.max = boundOf(high);
  }
  return Index(symbol);
}

Index Symbols::sizeOf(const Json &symInt) {
  auto [kind, value] = Choice(symInt);
  if (kind == "as_int")
    return integerOf(value);
  Scanner in(value.at("expr_str").get_ref<const std::string &>());
  std::optional<Index> size =
      parseSize(in, [&](const std::string &name) { return symbolNamed(name); });
  if (!size || size->isConstant())
    return size.value_or(unknownSize);
  return size->terms()[0].coefficient > 0 ? *size : unknownSize;
}

Type Symbols::typeOf(const Json &tensorMeta) {
  Indices sizes;
  for (const Json &size : tensorMeta.at("sizes"))
    sizes.push_back(sizeOf(size));
  return tensorType(tensorMeta, std::move(sizes));
}

std::optional<Type> exampleOf(const Json &tensorMeta) {
  Indices sizes;
  for (const Json &size : tensorMeta.at("sizes")) {
    const Json &known = size.contains("as_expr") ? size.at("as_expr").at("hint") : size;
    if (!known.contains("as_int"))
      return std::nullopt;
    sizes.emplace_back(integerOf(known.at("as_int")));
  }
  return tensorType(tensorMeta, std::move(sizes));
}

Tree Tree::parse(const std::string &text) {
  size_t depth = 0;
  return treeOf(JsonDocument(text).root.at(1), depth);
}

} // namespace fusejit::pt2
