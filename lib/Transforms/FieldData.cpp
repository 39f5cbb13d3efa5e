// Converts between the model's objects and the data that a running program starts from.

#include "fusejit/Transforms/FieldData.h"

#include "fusejit/IR/Nesting.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

using Kind = Type::Kind;

/// The declared type of item `index` of a container, where a dict has keys and values in turn.
Type declaredItem(const Type &container, size_t index) {
  return container.elements.empty() ? Type()
                                    : container.elements[index % container.elements.size()];
}

bool mentionsClass(const Type &type) {
  return type.kind == Kind::Class || std::ranges::any_of(type.elements, mentionsClass);
}

Field fieldOf(Program &program, const Datum &datum, const Type &type, size_t &depth);

void fill(Program &program, Object &object, const Dict &fields, size_t &depth) {
  auto found = program.classes.find(object.className);
  if (found == program.classes.end())
    fail("the file has no code for the class {}", object.className);
  for (const auto &[name, type] : found->second.attributes) {
    auto key = std::ranges::find_if(
        fields.keys, [&name = name](const Datum &candidate) { return identical(candidate, name); });
    if (key != fields.keys.end())
      object.fields[name] = fieldOf(program, fields.values[key - fields.keys.begin()], type, depth);
    else if (type.kind == Kind::Optional || type.kind == Kind::None)
      object.fields[name] = Datum();
  }
}

Field fieldOf(Program &program, const Datum &datum, const Type &type, size_t &depth) {
  NestingGuard guard(depth);
  if (!mentionsClass(type) || datum.is<None>())
    return datum;
  if (type.kind == Kind::Optional)
    return fieldOf(program, datum, type.elements.front(), depth);
  if (type.kind == Kind::Union)
    fail("an attribute of type {} cannot be restored", type.str());
  const auto *dict = datum.getIf<Dict>();
  if (type.kind == Kind::Class && dict) {
    Object &object = program.addObject(type.name);
    fill(program, object, *dict, depth);
    return &object;
  }

  ContainerOfObjects container{type.kind};
  auto add = [&](const Datum &item) {
    container.items.push_back(
        fieldOf(program, item, declaredItem(type, container.items.size()), depth));
  };
  if (type.kind == Kind::Dict && dict) {
    for (size_t index = 0; index < dict->keys.size(); ++index) {
      add(dict->keys[index]);
      add(dict->values[index]);
    }
  } else if (type.kind == Kind::List && datum.is<List>()) {
    std::ranges::for_each(datum.get<List>().items, add);
  } else if (type.kind == Kind::Tuple && datum.is<Tuple>()) {
    std::ranges::for_each(datum.get<Tuple>().items, add);
  } else {
    return datum;
  }
  return container;
}

} // namespace

FieldData::FieldData(const Program &program) : references{{&program.root(), 1}} {
  for (const std::unique_ptr<Object> &object : program.objects) {
    for (const auto &[name, field] : object->fields)
      count(field);
    if (object->savedState)
      count(*object->savedState);
  }
}

void FieldData::count(const Field &field) {
  if (const auto *object = std::get_if<const Object *>(&field))
    ++references[*object];
  else if (const auto *container = std::get_if<ContainerOfObjects>(&field))
    for (const Field &item : container->items)
      count(item);
}

Datum FieldData::of(const Field &field) {
  NestingGuard guard(depth);
  if (const auto *datum = std::get_if<Datum>(&field))
    return *datum;
  if (const auto *object = std::get_if<const Object *>(&field))
    return ofObject(**object);
  const auto *container = std::get_if<ContainerOfObjects>(&field);
  if (!container)
    fail("a tensor that the model changes has no values");
  std::vector<Datum> items;
  items.reserve(container->items.size());
  for (const Field &item : container->items)
    items.push_back(of(item));
  if (container->kind == Kind::List)
    return List{std::move(items)};
  if (container->kind == Kind::Tuple)
    return Tuple{std::move(items)};
  Dict dict;
  for (size_t index = 0; index < items.size(); ++index)
    (index % 2 == 0 ? dict.keys : dict.values).push_back(std::move(items[index]));
  return dict;
}

Datum FieldData::ofObject(const Object &object) {
  if (references[&object] > 1)
    fail("an object of class {} is saved in several attributes and used as a value; that is not "
         "supported",
         object.className);
  Dict dict{{Datum()}, {Datum()}};
  for (const auto &[name, field] : object.fields) {
    dict.keys.emplace_back(name);
    dict.values.push_back(of(field));
  }
  return dict;
}

void setFields(Program &program, Object &object, const Dict &fields) {
  size_t depth = 0;
  fill(program, object, fields, depth);
}

} // namespace fusejit
