// Dicts, which keep the order of insertion. A schema cannot ask for one, so these overloads take
// anything, and are defined after all others.

#include "Families.h"

namespace fusejit {
namespace {

using Values = std::vector<Abstract>;
using Self = const Abstract &;
using Kind = Type::Kind;

/// The position of the key's value among the dict's items.
std::optional<ptrdiff_t> find(Builder &builder, Self dict, Self key) {
  const Values &entries = dict.itemsOf(Kind::Dict);
  for (ptrdiff_t at = 0; at < std::ssize(entries); at += 2)
    if (areEqual(builder, entries[at], key))
      return at + 1;
  return std::nullopt;
}

Abstract get(Builder &builder, Self dict, Self key, Self fallback) {
  auto at = find(builder, dict, key);
  return at ? dict.itemsOf(Kind::Dict)[*at] : fallback;
}

Abstract lookUp(Builder &builder, Self dict, Self key) {
  auto at = find(builder, dict, key);
  if (!at)
    fail("KeyError: the dict has no key '{}'", key.text(builder.assumptions));
  return dict.itemsOf(Kind::Dict)[*at];
}

None set(Builder &builder, Self dict, Self key, Self value) {
  Values &entries = dict.mutableItemsOf(Kind::Dict);
  if (auto at = find(builder, dict, key))
    entries[*at] = value;
  else
    entries.insert(entries.end(), {key, value});
  return {};
}

None erase(Builder &builder, Self dict, Self key) {
  Values &entries = dict.mutableItemsOf(Kind::Dict);
  if (auto at = find(builder, dict, key))
    entries.erase(entries.begin() + *at - 1, entries.begin() + *at + 1);
  return {};
}

Abstract pop(Builder &builder, Self dict, Self key) {
  Abstract value = lookUp(builder, dict, key);
  erase(builder, dict, key);
  return value;
}

void setEach(Builder &builder, Self dict, const Values &entries) {
  if (entries.size() % 2 != 0)
    fail("a key has no value");
  for (size_t at = 0; at < entries.size(); at += 2)
    set(builder, dict, entries[at], entries[at + 1]);
}

Abstract construct(Builder &builder, const Values &entries) {
  Abstract dict = Abstract::container(Kind::Dict, {});
  setEach(builder, dict, entries);
  dict.get<Container>().items->varies = false;
  return dict;
}

Abstract copy(Self dict) { return Abstract::container(Kind::Dict, dict.itemsOf(Kind::Dict)); }

void defineListings(OpRegistry &ops) {
  auto define = [&](std::string_view name, Abstract (*pick)(Self, Self)) {
    ops.define(fmt::format("aten::{}(Any self) -> t[]", name), [pick](Self dict) {
      const Values &entries = dict.itemsOf(Kind::Dict);
      Values picked;
      for (size_t at = 0; at < entries.size(); at += 2)
        picked.push_back(pick(entries[at], entries[at + 1]));
      return picked;
    });
  };
  define("keys", [](Self key, Self) { return key; });
  define("values", [](Self, Self value) { return value; });
  define("items",
         [](Self key, Self value) { return Abstract::container(Kind::Tuple, {key, value}); });
}

void defineEdits(OpRegistry &ops) {
  ops.define("aten::_set_item(Any(a!) l, t idx, t v) -> ()", set);
  ops.define("aten::pop(Any(a!) self, t key) -> t", pop);
  ops.define("aten::pop(Any(a!) self, t key, t default_value) -> t",
             [](Builder &builder, Self dict, Self key, Self fallback) {
               return find(builder, dict, key) ? pop(builder, dict, key) : fallback;
             });
  ops.define("aten::Delete(Any(a!) self, t key) -> ()", [](Builder &builder, Self dict, Self key) {
    pop(builder, dict, key);
    return None();
  });
  ops.define("aten::setdefault(Any(a!) self, t key, t default_value) -> t",
             [](Builder &builder, Self dict, Self key, Self fallback) {
               Abstract value = get(builder, dict, key, fallback);
               set(builder, dict, key, value);
               return value;
             });
  ops.define("aten::update(Any(a!) self, Any to_add) -> ()",
             [](Builder &builder, Self dict, Self more) {
               setEach(builder, dict, Values(more.itemsOf(Kind::Dict)));
               return None();
             });
  ops.define("aten::clear(Any(a!) self) -> ()", [](Self dict) {
    dict.mutableItemsOf(Kind::Dict).clear();
    return None();
  });
}

} // namespace

void defineDictOps(OpRegistry &ops) {
  defineListings(ops);
  defineEdits(ops);
  ops.define("prim::DictConstruct(...) -> Any", construct);
  ops.define("aten::dict(t[] inputs=[]) -> Any", [](Builder &builder, const Values &pairs) {
    Values entries;
    for (Self pair : pairs)
      entries.append_range(pair.items());
    return construct(builder, entries);
  });
  ops.define("aten::dict(Any self) -> Any", copy);
  ops.define("aten::copy(Any self) -> Any", copy);
  ops.define("aten::len(Any self) -> int",
             [](Self dict) { return Index(std::ssize(dict.itemsOf(Kind::Dict)) / 2); });
  ops.define("aten::__getitem__(Any self, t key) -> t", lookUp);
  ops.define("aten::get(Any self, t key, t default_value=None) -> t", get);
  ops.define(
      "aten::__contains__(Any dict, t key) -> bool",
      [](Builder &builder, Self dict, Self key) { return find(builder, dict, key).has_value(); });
}

} // namespace fusejit
