// Making, indexing and slicing lists and tuples.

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

std::vector<int64_t> slicePositions(int64_t size, std::optional<int64_t> start,
                                    std::optional<int64_t> end, int64_t step) {
  if (step == 0)
    fail("a slice's step cannot be zero");
  int64_t lowest = step < 0 ? -1 : 0;
  auto resolve = [&](std::optional<int64_t> bound, bool atTop) {
    // An open bound may be saved as the largest int64.
    if (!bound || *bound == std::numeric_limits<int64_t>::max())
      return atTop ? size + lowest : lowest;
    return std::clamp(*bound < 0 ? *bound + size : *bound, lowest, size + lowest);
  };
  int64_t last = resolve(end, step > 0);
  std::vector<int64_t> picked;
  for (int64_t at = resolve(start, step < 0); step > 0 ? at < last : at > last;
       at += std::clamp(step, -size, size))
    picked.push_back(at);
  return picked;
}

void defineContainerOps(OpRegistry &ops) {
  using Kind = Type::Kind;
  ops.define("prim::ListConstruct(...) -> t[]", [](const Values &items) { return items; });
  ops.define("prim::TupleConstruct(...) -> Any",
             [](const Values &items) { return Abstract::container(Kind::Tuple, items); });
  for (const char *name : {"aten::__getitem__", "prim::TupleIndex"})
    ops.define(fmt::format("{}(t[] list, int idx) -> t", name), itemAt);
  ops.define("aten::len(t[] a) -> int", [](const Abstract &a) { return lengthOf(a); });
  ops.define("aten::list(t[] l) -> t[]", [](const Values &items) { return items; });
  ops.define("aten::add(t[] a, t[] b) -> t[]", [](Values a, const Values &b) {
    a.append_range(b);
    return a;
  });
  ops.define("aten::slice(t[] l, int? start=None, int? end=None, int step=1) -> t[]",
             [](const Abstract &list, std::optional<int64_t> start, std::optional<int64_t> end,
                int64_t step) {
               Values items;
               for (int64_t at : slicePositions(std::ssize(list.items()), start, end, step))
                 items.push_back(list.items()[at]);
               return Abstract::container(list.get<Container>().kind, items);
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
