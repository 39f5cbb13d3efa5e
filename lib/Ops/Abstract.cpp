#include "fusejit/Ops/Abstract.h"

#include "fusejit/Support/Check.h"

#include <algorithm>
#include <cmath>

namespace fusejit {

Deferred::Deferred() = default;
Deferred::~Deferred() = default;

Abstract Abstract::container(Type::Kind kind, std::vector<Abstract> items) {
  return Container{kind, std::make_shared<Items>(Items{std::move(items)})};
}

Abstract Abstract::of(const Datum &datum, bool constant,
                      const std::function<Abstract(const Tensor &)> &tensor) {
  auto items = std::make_shared<Items>(Items{.isConstant = constant});
  auto add = [&](const Datum &item) { items->values.push_back(of(item, constant, tensor)); };
  return std::visit(
      [&]<typename T>(const T &value) -> Abstract {
        if constexpr (std::is_same_v<T, Tensor>) {
          return tensor(value);
        } else if constexpr (std::is_same_v<T, int64_t>) {
          return Index(value);
        } else if constexpr (std::is_same_v<T, Dict>) {
          for (size_t i = 0; i < value.keys.size(); ++i) {
            add(value.keys[i]);
            add(value.values.at(i));
          }
          return Container{Type::Kind::Dict, items};
        } else if constexpr (std::is_same_v<T, List> || std::is_same_v<T, Tuple>) {
          std::ranges::for_each(value.items, add);
          return Container{std::is_same_v<T, List> ? Type::Kind::List : Type::Kind::Tuple, items};
        } else {
          return value;
        }
      },
      static_cast<const Datum::variant &>(datum));
}

const std::vector<Abstract> &Abstract::items() const {
  if (!isSequence())
    fail("expected a list or a tuple, but got {}", describe());
  return get<Container>().items->values;
}

const std::vector<Abstract> &Abstract::itemsOf(Type::Kind kind) const {
  if (!isContainer(kind))
    fail("expected {}, but got {}", container(kind, {}).describe(), describe());
  return get<Container>().items->values;
}

std::vector<Abstract> &Abstract::mutableItemsOf(Type::Kind kind) const {
  itemsOf(kind);
  Items &items = *get<Container>().items;
  if (items.argument)
    throw NeedsRuntime();
  if (items.isConstant)
    fail("a constant of the model cannot be changed in place");
  // An object's fields change their values, but not their number.
  items.varies = kind != Type::Kind::Class;
  return items.values;
}

bool Abstract::isSameObject(const Abstract &other) const {
  if (is<None>() || other.is<None>() || is<bool>())
    return index() == other.index() && (is<None>() || get<bool>() == other.get<bool>());
  if (describe() != other.describe())
    return false;
  if (is<LiveTensor>())
    return get<LiveTensor>() == other.get<LiveTensor>();
  if (is<Container>()) {
    const auto &a = get<Container>().items;
    const auto &b = other.get<Container>().items;
    if (a != b && a->argument && b->argument)
      throw NeedsRuntime();
    return a == b;
  }
  if (!is<TensorObject>())
    fail("'is' on two {} values is not supported", describe());
  const auto &a = get<TensorObject>();
  const auto &b = other.get<TensorObject>();
  // A caller may pass one tensor twice.
  auto isGiven = [](const TensorObject &x) {
    return !x.isView() && x.memory().origin != TensorObject::Origin::Computed;
  };
  if (a.identity() != b.identity() && isGiven(a) && isGiven(b) &&
      a.sizes().size() == b.sizes().size())
    throw NeedsRuntime();
  return a.identity() == b.identity();
}

bool Abstract::isInstanceOf(const Type &type) const {
  using Kind = Type::Kind;
  if (is<Opaque>())
    throw NeedsRuntime();
  switch (type.kind) {
  case Kind::Any:
    return true;
  case Kind::Optional:
  case Kind::Union:
    return (type.kind == Kind::Optional && is<None>()) ||
           std::ranges::any_of(type.elements, [&](const Type &one) { return isInstanceOf(one); });
  case Kind::None:
    return is<None>();
  case Kind::Bool:
    return is<bool>();
  case Kind::Int:
    return is<Index>();
  case Kind::Float:
    return isFloat();
  case Kind::Tensor:
    return isTensor();
  default:
    // Items do not tell a container's declared type, nor text a string from a device.
    if (is<Container>()
            ? get<Container>().kind == type.kind || type.kind == Kind::Class
            : is<std::string>() && (type.kind == Kind::String || type.kind == Kind::Device))
      fail("testing whether {} is {} is not supported", describe(), type.str());
    return type.kind == Kind::Number && (is<Index>() || isFloat());
  }
}

std::string Abstract::describe() const {
  if (is<Opaque>())
    throw NeedsRuntime();
  if (is<std::shared_ptr<Deferred>>())
    return "future";
  if (!is<Container>())
    return std::array{"None", "bool", "int", "float", "float", "str", "Tensor", "Tensor"}.at(
        index());
  if (isSequence())
    return isContainer(Type::Kind::List) ? "list" : "tuple";
  return isContainer(Type::Kind::Dict) ? "dict" : "object";
}

std::string Abstract::text(Assumptions &assumptions) const {
  if (is<std::string>())
    return get<std::string>();
  if (is<bool>())
    return get<bool>() ? "True" : "False";
  if (is<Index>())
    return std::to_string(assumptions.pin(get<Index>()));
  if (isFloat()) {
    double value = is<double>() ? get<double>() : get<SymbolicFloat>().pin(assumptions);
    bool whole = std::abs(value) < 0x1p63 && value == std::trunc(value);
    return whole ? fmt::format("{}.", static_cast<int64_t>(value)) : fmt::format("{:.17g}", value);
  }
  bool isDict = isContainer(Type::Kind::Dict);
  if (!isSequence() && !isDict)
    return describe();
  const std::vector<Abstract> &values = get<Container>().items->values;
  std::string joined;
  for (size_t i = 0; i < values.size(); ++i)
    joined += (i == 0 ? "" : isDict && i % 2 == 1 ? ": " : ", ") + values[i].text(assumptions);
  if (isContainer(Type::Kind::Tuple))
    return "(" + joined + (values.size() == 1 ? ",)" : ")");
  return isDict ? "{" + joined + "}" : "[" + joined + "]";
}

} // namespace fusejit
