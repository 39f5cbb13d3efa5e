// The methods of lists, and the builtins that take one.

#include "Families.h"

#include <algorithm>
#include <cmath>

namespace fusejit {
namespace {

using Values = std::vector<Abstract>;
using Self = const Abstract &;

Values &edit(Self list) { return list.mutableItemsOf(Type::Kind::List); }

Values::iterator subscripted(Builder &builder, Self list, int64_t subscript) {
  Values &items = edit(list);
  return items.begin() +
         wrapSubscript(builder.assumptions, subscript, std::ssize(items)).constant();
}

Abstract pop(Builder &builder, Self list, int64_t subscript) {
  if (list.items().empty())
    fail("pop from empty list");
  auto place = subscripted(builder, list, subscript);
  Abstract item = std::move(*place);
  edit(list).erase(place);
  return item;
}

/// The list's length if the item is not in it.
int64_t find(Builder &builder, Self list, Self item) {
  auto matches = [&](Self other) { return areEqual(builder, other, item); };
  return std::ranges::find_if(list.items(), matches) - list.items().begin();
}

int64_t positionOf(Builder &builder, Self list, Self item) {
  int64_t position = find(builder, list, item);
  if (position == std::ssize(list.items()))
    fail("'{}' is not in list", item.text(builder.assumptions));
  return position;
}

Values repeated(const Values &items, int64_t times) {
  constexpr int64_t mostItems = 1 << 28;
  if (!items.empty() && times > mostItems / std::ssize(items))
    fail("a list cannot be repeated {} times", times);
  Values result;
  for (int64_t i = 0; i < times && !items.empty(); ++i)
    result.append_range(items);
  return result;
}

bool isLess(Builder &builder, Self a, Self b) {
  if (a.is<Index>() && b.is<Index>())
    return builder.assumptions.pin(a.get<Index>()) < builder.assumptions.pin(b.get<Index>());
  if (a.is<std::string>() && b.is<std::string>())
    return a.get<std::string>() < b.get<std::string>();
  if (a.isSequence() && b.isSequence())
    return std::ranges::lexicographical_compare(
        a.items(), b.items(), [&](Self x, Self y) { return isLess(builder, x, y); });
  if (!a.isNumber() || !b.isNumber())
    fail("ordering {} and {} is not supported", a.describe(), b.describe());
  return FromAbstract<double>::convert(a, builder) < FromAbstract<double>::convert(b, builder);
}

Values sorted(Builder &builder, Values items, bool reverse) {
  if (!std::ranges::all_of(items, [&](Self item) { return areEqual(builder, item, item); }))
    fail("a list that holds NaN has no order");
  std::ranges::stable_sort(items, [&](Self a, Self b) {
    return reverse ? isLess(builder, b, a) : isLess(builder, a, b);
  });
  return items;
}

bool isTrue(Builder &builder, Self item) {
  return item.is<std::string>() ? !item.get<std::string>().empty()
                                : applyOp(builder, "aten::Bool", {item}).get<bool>();
}

void defineEdits(OpRegistry &ops) {
  auto extend = [](Self self, const Values &more) {
    Values &items = edit(self);
    items.append_range(more);
    return self;
  };
  ops.define("aten::extend(t[](a!) self, t[] other) -> ()", [=](Self self, const Values &more) {
    extend(self, more);
    return None();
  });
  ops.define("aten::add_(t[](a!) self, t[] b) -> t[]", extend);
  ops.define("aten::mul_(t[](a!) l, int n) -> t[]", [](Self self, int64_t times) {
    edit(self) = repeated(self.items(), times);
    return self;
  });
  ops.define(
      "aten::insert(t[](a!) self, int idx, t el) -> ()", [](Self self, int64_t at, Self item) {
        Values &items = edit(self);
        int64_t size = std::ssize(items);
        items.insert(items.begin() + std::clamp<int64_t>(at < 0 ? at + size : at, 0, size), item);
        return None();
      });
  ops.define("aten::_set_item(t[](a!) l, int idx, t el) -> t[]",
             [](Builder &builder, Self self, int64_t at, Self item) {
               *subscripted(builder, self, at) = item;
               return self;
             });
  ops.define("aten::pop(t[](a!) self, int idx=-1) -> t", pop);
  ops.define("aten::Delete(t[](a!) self, int idx) -> ()",
             [](Builder &builder, Self self, int64_t at) {
               edit(self).erase(subscripted(builder, self, at));
               return None();
             });
  ops.define("aten::remove(t[](a!) self, t el) -> ()", [](Builder &builder, Self self, Self item) {
    pop(builder, self, positionOf(builder, self, item));
    return None();
  });
  ops.define("aten::clear(t[](a!) self) -> ()", [](Self self) {
    edit(self).clear();
    return None();
  });
  ops.define("aten::reverse(t[](a!) self) -> ()", [](Self self) {
    std::ranges::reverse(edit(self));
    return None();
  });
  ops.define("aten::sort(t[](a!) self, bool reverse=False) -> ()",
             [](Builder &builder, Self self, bool reverse) {
               edit(self) = sorted(builder, self.items(), reverse);
               return None();
             });
}

void defineQueries(OpRegistry &ops) {
  ops.define("aten::copy(t[] self) -> t[]", [](const Values &items) { return items; });
  ops.define("aten::mul(t[] l, int n) -> t[]", repeated);
  ops.define("aten::mul(int n, t[] l) -> t[]",
             [](int64_t times, const Values &items) { return repeated(items, times); });
  ops.define("aten::sorted(t[] input) -> t[]",
             [](Builder &builder, const Values &items) { return sorted(builder, items, false); });
  ops.define("aten::eq(t[] a, t[] b) -> bool", areEqual);
  ops.define("aten::ne(t[] a, t[] b) -> bool",
             [](Builder &builder, Self a, Self b) { return !areEqual(builder, a, b); });
  ops.define("aten::__contains__(t[] l, t item) -> bool",
             [](Builder &builder, Self self, Self item) {
               return find(builder, self, item) < std::ssize(self.items());
             });
  ops.define("aten::index(t[] self, t el) -> int", [](Builder &builder, Self self, Self item) {
    return Index(positionOf(builder, self, item));
  });
  ops.define("aten::count(t[] self, t el) -> int", [](Builder &builder, Self self, Self item) {
    return Index(std::ranges::count_if(self.items(),
                                       [&](Self other) { return areEqual(builder, other, item); }));
  });
}

void defineFolds(OpRegistry &ops) {
  for (bool all : {false, true})
    ops.define(fmt::format("aten::{}(t[] self) -> bool", all ? "all" : "any"),
               [all](Builder &builder, Self self) {
                 auto decides = [&](Self item) { return isTrue(builder, item) != all; };
                 return std::ranges::any_of(self.items(), decides) != all;
               });
  ops.define("aten::sum(Scalar[] self) -> Scalar", [](Builder &builder, Self self) {
    Abstract total = Index(0);
    for (Self item : self.items())
      total = applyOp(builder, "aten::add",
                      {total, item.is<bool>() ? Abstract(Index(item.get<bool>())) : item});
    return total;
  });
  for (bool most : {false, true})
    ops.define(fmt::format("prim::{}(Scalar[] self) -> Scalar", most ? "max" : "min"),
               [most](Builder &builder, const Values &items) {
                 if (items.empty())
                   fail("{}() arg is an empty sequence", most ? "max" : "min");
                 auto less = [&](Self a, Self b) { return isLess(builder, a, b); };
                 return most ? std::ranges::max(items, less) : std::ranges::min(items, less);
               });
}

} // namespace

bool areEqual(Builder &builder, const Abstract &a, const Abstract &b) {
  if (a.isSequence() && b.isSequence())
    return std::ranges::equal(a.items(), b.items(),
                              [&](Self x, Self y) { return areEqual(builder, x, y); });
  auto isPlain = [](Self x) { return x.isNumber() || x.is<std::string>(); };
  if (!isPlain(a) || !isPlain(b))
    fail("comparing {} with {} in a container is not supported", a.describe(), b.describe());
  if (a.is<std::string>() || b.is<std::string>())
    return a.index() == b.index() && a.get<std::string>() == b.get<std::string>();
  if (a.is<Index>() && b.is<Index>())
    return builder.assumptions.equal(a.get<Index>(), b.get<Index>());
  return FromAbstract<double>::convert(a, builder) == FromAbstract<double>::convert(b, builder);
}

void defineListOps(OpRegistry &ops) {
  defineEdits(ops);
  defineQueries(ops);
  defineFolds(ops);
}

} // namespace fusejit
