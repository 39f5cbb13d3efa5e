// Lists, tuples and dicts.

#include "Families.h"

#include <algorithm>

namespace fusejit {
namespace {

using Values = std::vector<Abstract>;

Index lengthOf(const Abstract &sequence) { return static_cast<int64_t>(sequence.items().size()); }

Abstract itemAt(Builder &builder, const Abstract &sequence, const Index &subscript) {
  Assumptions &assumptions = builder.assumptions;
  return sequence
      .items()[assumptions.pin(wrapSubscript(assumptions, subscript, lengthOf(sequence)))];
}

bool equalInts(Builder &builder, const Indices &a, const Indices &b) {
  return std::ranges::equal(
      a, b, [&](const Index &x, const Index &y) { return builder.assumptions.equal(x, y); });
}

Abstract lookUp(Builder &builder, const Abstract &dict, const Abstract &key) {
  if (!dict.is<Container>() || dict.isSequence() || !(key.is<std::string>() || key.is<Index>()))
    fail("indexing {} with {} is not supported", dict.describe(), key.describe());
  const Values &entries = dict.get<Container>().items->values;
  std::string wanted = key.text(builder.assumptions);
  for (size_t i = entries.size(); i > 0; i -= 2)
    if (entries[i - 2].text(builder.assumptions) == wanted)
      return entries[i - 1];
  fail("the dict has no key '{}'", wanted);
}

} // namespace

Index wrapSubscript(Assumptions &assumptions, const Index &subscript, const Index &size) {
  Index position = assumptions.less(subscript, 0) ? subscript + size : subscript;
  if (assumptions.less(position, 0) || assumptions.lessEqual(size, position))
    raiseFailure(ScalarOp::CheckIndex, assumptions.hint(subscript), assumptions.hint(size));
  return position;
}

SliceRange resolveSlice(Assumptions &assumptions, const Index &size,
                        const std::optional<Index> &start, const std::optional<Index> &end,
                        int64_t step) {
  if (step <= 0)
    fail("a slice's step must be positive, but it is {}", step);
  auto clamp = [&](const Index &bound) -> Index {
    // An open end is saved as the largest int64, which no size reaches.
    constexpr int64_t beyondAnySize = 1LL << 60;
    if (bound.isConstant() && bound.constant() >= beyondAnySize)
      return size;
    if (bound.isConstant() && bound.constant() <= -beyondAnySize)
      return 0;
    if (assumptions.less(bound, 0))
      return assumptions.less(bound + size, 0) ? 0 : bound + size;
    return assumptions.lessEqual(bound, size) ? bound : size;
  };
  Index first = clamp(start.value_or(0));
  Index last = end ? clamp(*end) : size;
  if (!assumptions.lessEqual(first, last))
    return {0, 0};
  return {first, floorDiv(last - first - 1, step) + 1};
}

void defineContainerOps(OpRegistry &ops) {
  using Kind = Type::Kind;
  ops.define("prim::ListConstruct(...) -> t[]", [](const Values &items) { return items; });
  ops.define("prim::TupleConstruct(...) -> Any",
             [](const Values &items) { return Abstract::container(Kind::Tuple, items); });
  ops.define("prim::DictConstruct(...) -> Any", [](const Values &items) {
    if (items.size() % 2 != 0)
      fail("a key has no value");
    return Abstract::container(Kind::Dict, items);
  });
  for (const char *name : {"aten::__getitem__", "prim::TupleIndex"})
    ops.define(fmt::format("{}(t[] list, int idx) -> t", name), itemAt);
  ops.define("aten::__getitem__.Dict(Any self, t key) -> t", lookUp);
  ops.define("aten::len(t[] a) -> int", [](const Abstract &a) { return lengthOf(a); });
  ops.define("aten::list(t[] l) -> t[]", [](const Values &items) { return items; });
  ops.define("aten::add(t[] a, t[] b) -> t[]", [](Values a, const Values &b) {
    a.insert(a.end(), b.begin(), b.end());
    return a;
  });
  ops.define("aten::slice(t[] l, int? start=None, int? end=None, int step=1) -> t[]",
             [](Builder &builder, const Abstract &list, const std::optional<Index> &start,
                const std::optional<Index> &end, int64_t step) {
               Assumptions &assumptions = builder.assumptions;
               SliceRange range = resolveSlice(assumptions, lengthOf(list), start, end, step);
               Values items;
               for (int64_t i = 0; i < assumptions.pin(range.length); ++i)
                 items.push_back(list.items()[assumptions.pin(range.start) + i * step]);
               return Abstract::container(list.get<Container>().kind, items);
             });
  ops.define("aten::eq(int[] a, int[] b) -> bool", equalInts);
  ops.define("aten::ne(int[] a, int[] b) -> bool",
             [](Builder &builder, const Indices &a, const Indices &b) {
               return !equalInts(builder, a, b);
             });
  for (const char *name : {"unchecked_cast", "unchecked_unwrap_optional"})
    ops.define(fmt::format("prim::{}(t x) -> t", name), [](const Abstract &x) { return x; });
  ops.define("aten::append(t[](a!) self, t item) -> t[]",
             [](const Abstract &self, const Abstract &item) {
               self.mutableItemsOf(Kind::List).push_back(item);
               return self;
             });
  // Only a branch that has raised yields such a value.
  ops.define("prim::Uninitialized() -> Any", [] { return None(); });
}

} // namespace fusejit
