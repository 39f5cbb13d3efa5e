#include "fusejit/IR/Type.h"

#include <algorithm>

namespace fusejit {
namespace {

using Kind = Type::Kind;

struct PlainType {
  std::string_view name;
  Kind kind;
};

/// A kind prints with the first of its names.
constexpr PlainType plainTypes[] = {
    {"Any", Kind::Any},          {"NoneType", Kind::None}, {"None", Kind::None},
    {"bool", Kind::Bool},        {"int", Kind::Int},       {"SymInt", Kind::Int},
    {"ScalarType", Kind::Int},   {"Layout", Kind::Int},    {"MemoryFormat", Kind::Int},
    {"float", Kind::Float},      {"Scalar", Kind::Number}, {"number", Kind::Number},
    {"str", Kind::String},       {"Device", Kind::Device}, {"Tensor", Kind::Tensor},
    {"Function", Kind::Function}};

Indices toIndices(const Dims &dims) { return {dims.begin(), dims.end()}; }

/// The type that all of `items` have. Tensors that differ in dtype or size are just tensors.
Type commonType(const std::vector<Datum> &items) {
  if (items.empty())
    return {};
  Type common = Type::of(items.front());
  for (const Datum &item : std::span(items).subspan(1))
    common = Type::join(common, Type::of(item));
  return common;
}

struct TypeOfDatum {
  Type operator()(None /*unused*/) const { return {Kind::None}; }
  Type operator()(bool /*unused*/) const { return {Kind::Bool}; }
  Type operator()(int64_t /*unused*/) const { return {Kind::Int}; }
  Type operator()(double /*unused*/) const { return {Kind::Float}; }
  Type operator()(const std::string & /*unused*/) const { return {Kind::String}; }
  Type operator()(const Tensor &tensor) const {
    Type type = Type::tensor(tensor.dtype, toIndices(tensor.sizes));
    if (!tensor.isContiguous())
      type.strides = toIndices(tensor.strides);
    return type;
  }
  Type operator()(const List &list) const {
    return Type::holding(Kind::List, {commonType(list.items)});
  }
  Type operator()(const Tuple &tuple) const {
    Type type{Kind::Tuple};
    for (const Datum &item : tuple.items)
      type.elements.push_back(Type::of(item));
    return type;
  }
  Type operator()(const Dict &dict) const {
    return Type::holding(Kind::Dict, {commonType(dict.keys), commonType(dict.values)});
  }
};

template <typename Items>
std::string commaSeparated(const Items &items) {
  std::string text;
  for (const auto &item : items) {
    if (!text.empty())
      text += ", ";
    text += item.str();
  }
  return text;
}

std::string tensorText(const Type &type) {
  std::string text(type.dtype ? scalarTypeName(*type.dtype) : "Tensor");
  if (!type.sizes)
    return text;
  text += '(' + commaSeparated(*type.sizes);
  if (type.strides)
    text +=
        (type.sizes->empty() ? "strides=[" : ", strides=[") + commaSeparated(*type.strides) + ']';
  return text + ')';
}

} // namespace

Type Type::tensor(DType dtype, Indices sizes) { return {Kind::Tensor, dtype, std::move(sizes)}; }

Type Type::holding(Kind kind, std::vector<Type> elements) {
  return {.kind = kind, .elements = std::move(elements)};
}

Type Type::ofClass(std::string name) { return {.kind = Kind::Class, .name = std::move(name)}; }

std::optional<Type> Type::named(std::string_view name) {
  const auto *found = std::ranges::find(plainTypes, name, &PlainType::name);
  return found == std::end(plainTypes) ? std::nullopt : std::optional(Type{found->kind});
}

Type Type::of(const Datum &datum) {
  return std::visit(TypeOfDatum{}, static_cast<const Datum::variant &>(datum));
}

Type Type::join(const Type &a, const Type &b) {
  if (a == b)
    return a;
  if (a.kind == Kind::Tensor && b.kind == Kind::Tensor)
    return {Kind::Tensor};
  auto isOptional = [](const Type &type) {
    return type.kind == Kind::None || type.kind == Kind::Optional;
  };
  if (!isOptional(a) && !isOptional(b))
    return {};
  auto present = [](const Type &type, const Type &other) -> const Type & {
    const Type &chosen = type.kind == Kind::None ? other : type;
    return chosen.kind == Kind::Optional ? chosen.elements.at(0) : chosen;
  };
  Type element = join(present(a, b), present(b, a));
  return element.kind == Kind::Any ? element : holding(Kind::Optional, {element});
}

bool Type::isComplete() const {
  auto isUnknown = [](const Index &size) {
    return std::ranges::any_of(size.variables(), [](Variable variable) {
      return variable.kind == Variable::Kind::Unknown;
    });
  };
  return kind == Kind::Tensor && dtype && sizes && std::ranges::none_of(*sizes, isUnknown);
}

std::string Type::str() const {
  switch (kind) {
  case Kind::Tensor:
    return tensorText(*this);
  case Kind::List:
    return (elements.empty() ? "Any" : elements.front().str()) + "[]";
  case Kind::Tuple:
    return '(' + commaSeparated(elements) + ')';
  case Kind::Dict:
    return "Dict(" + commaSeparated(elements) + ')';
  case Kind::Optional:
    return (elements.empty() ? "Any" : elements.front().str()) + '?';
  case Kind::Union:
    return "Union(" + commaSeparated(elements) + ')';
  case Kind::Future:
    return "Future(" + commaSeparated(elements) + ')';
  case Kind::Await:
    return "Await(" + commaSeparated(elements) + ')';
  case Kind::Class:
    return name;
  default:
    return std::string(std::ranges::find(plainTypes, kind, &PlainType::kind)->name);
  }
}

} // namespace fusejit
