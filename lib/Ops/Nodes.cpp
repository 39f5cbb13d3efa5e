#include "fusejit/Ops/Nodes.h"

#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

using Arguments = std::span<const Abstract>;
using Kind = Type::Kind;

/// The position of a field's value among an object's items, or else past their end.
size_t fieldOf(const Node &node, const Abstract &object) {
  const std::vector<Abstract> &items = object.itemsOf(Kind::Class);
  size_t key = 0;
  while (key < items.size() && items[key].get<std::string>() != node.string("name"))
    key += 2;
  return key + 1;
}

Abstract getAttribute(const Node &node, Arguments arguments, Assumptions &) {
  const std::vector<Abstract> &items = arguments[0].itemsOf(Kind::Class);
  size_t field = fieldOf(node, arguments[0]);
  if (field > items.size())
    fail("the attribute '{}' is read before it is set", node.string("name"));
  return items[field];
}

Abstract setAttribute(const Node &node, Arguments arguments, Assumptions &) {
  std::vector<Abstract> &items = arguments[0].mutableItemsOf(Kind::Class);
  size_t field = fieldOf(node, arguments[0]);
  if (field > items.size())
    items.insert(items.end(), {node.string("name"), None()});
  items[field] = arguments[1];
  return None();
}

Abstract raise(const Node &, Arguments arguments, Assumptions &assumptions) {
  std::string name = arguments.size() > 1 && arguments[1].is<std::string>()
                         ? arguments[1].get<std::string>()
                         : "Exception";
  fail("{}: {}", name.substr(name.rfind('.') + 1), arguments[0].text(assumptions));
}

Abstract sliceTuple(const Node &node, Arguments arguments, Assumptions &) {
  const std::vector<Abstract> &items = arguments[0].items();
  int64_t end = std::clamp<int64_t>(node.integer("end"), 0, std::ssize(items));
  return Abstract::container(
      Kind::Tuple,
      {items.begin() + std::clamp<int64_t>(node.integer("beg"), 0, end), items.begin() + end});
}

Abstract isInstance(const Node &node, Arguments arguments, Assumptions &) {
  return arguments[0].isInstanceOf({.kind = Kind::Union, .elements = node.types("types")});
}

Abstract createObject(const Node &, Arguments, Assumptions &) {
  return Abstract::container(Kind::Class, {});
}
Abstract unpack(const Node &, Arguments arguments, Assumptions &) { return arguments[0]; }

struct Structural {
  size_t leastArguments;
  Abstract (*apply)(const Node &, Arguments, Assumptions &);
};

const Structural *structuralOf(const Node &node) {
  static const std::unordered_map<std::string_view, Structural> table{
      {"prim::CreateObject", {0, createObject}}, {"prim::GetAttr", {1, getAttribute}},
      {"prim::SetAttr", {2, setAttribute}},      {"prim::RaiseException", {1, raise}},
      {"prim::TupleSlice", {1, sliceTuple}},     {"prim::isinstance", {1, isInstance}},
      {"prim::ListUnpack", {1, unpack}},         {"prim::TupleUnpack", {1, unpack}}};
  auto found = table.find(node.kind());
  return found == table.end() ? nullptr : &found->second;
}

} // namespace

bool isKnownNode(const Node &node) {
  return OpRegistry::builtin().knows(node.kind()) || structuralOf(node) ||
         node.is(kinds::constant) || node.is("prim::If") || node.is("prim::Loop") ||
         node.is(kinds::fork) || node.is(kinds::awaitable) || node.is("prim::awaitable_nowait") ||
         isWait(node);
}

std::string placeOf(const Node &node) {
  return node.place.empty() ? node.kind() : fmt::format("{} ({})", node.place, node.kind());
}

std::vector<std::string> keywordsOf(const Node &node) {
  std::vector<std::string> keywords;
  if (!node.has("keywords"))
    return keywords;
  const auto *names = node.datum("keywords").getIf<List>();
  if (!names || names->items.size() > node.inputs().size() ||
      !std::ranges::all_of(names->items, &Datum::is<std::string>))
    fail("'keywords' must be a list with a name for each of the trailing inputs");
  for (const Datum &name : names->items)
    keywords.push_back(name.get<std::string>());
  return keywords;
}

const Datum &valueOfConstant(const Node &node) {
  const Datum *datum = constantOf(node.output());
  if (!datum)
    fail("the tensor '{}' has no values; save it under that name in a .safetensors file that "
         "lies beside the model and has the same stem",
         node.output()->name);
  return *datum;
}

std::optional<Abstract> applyStructural(const Node &node, Arguments arguments,
                                        Assumptions &assumptions) {
  const Structural *structural = structuralOf(node);
  if (!structural)
    return std::nullopt;
  if (arguments.size() < structural->leastArguments)
    fail("expected at least {} inputs", structural->leastArguments);
  return structural->apply(node, arguments, assumptions);
}

std::span<const Abstract> outputsFrom(const Node &node, const Abstract &result) {
  size_t count = node.outputs().size();
  if (count <= 1 && !node.kind().ends_with("Unpack"))
    return {&result, count};
  if (result.items().size() != count)
    fail("expected {} values to unpack, but got {}", count, result.items().size());
  return result.items();
}

bool asCondition(const Abstract &value) {
  if (!value.is<bool>())
    fail("the condition is {}, not bool", value.describe());
  return value.get<bool>();
}

const Index &asTripCount(const Abstract &value) {
  if (!value.is<Index>())
    fail("the number of trips is {}, not int", value.describe());
  return value.get<Index>();
}

} // namespace fusejit
