#include "fusejit/Ops/Abstract.h"

#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {

TensorObject::TensorObject(Expr contents, bool external)
    : state(std::make_shared<State>(
          State{{contents.builder, contents.value}, std::make_shared<Memory>(Memory{external})})) {}

Expr TensorObject::read() const {
  if (!isCurrent())
    fail("this tensor was changed in place through a view or an alias, which is not supported");
  return state->contents;
}

void TensorObject::write(Expr contents) const {
  if (contents.value == read().value)
    return;
  if (state->memory->external)
    fail("changing an input or a weight in place is not supported");
  if (state->mayOverlap)
    fail("changing an expanded tensor in place is not supported");
  state->contents = {contents.builder, contents.value};
  state->writesSeen = ++state->memory->writes;
}

void TensorObject::aliasWith(const TensorObject &base) const {
  state->memory = base.state->memory;
  state->writesSeen = base.state->writesSeen;
  state->isAlias = true;
  state->mayOverlap |= base.state->mayOverlap;
}

bool TensorObject::isSameObject(const TensorObject &other) const {
  if (state == other.state)
    return true;
  // Ops such as `contiguous` may return their argument, and a caller may pass one tensor twice.
  bool related =
      mayShareMemory(other) || (state->memory->external && other.state->memory->external);
  if (related && read().dtype() == other.read().dtype() && read().rank() == other.read().rank())
    fail("'is' on two inputs, weights or views of one tensor is not supported");
  return false;
}

Abstract Abstract::container(Type::Kind kind, std::vector<Abstract> items) {
  return Container{kind, std::make_shared<std::vector<Abstract>>(std::move(items))};
}

Abstract Abstract::of(const Datum &constant, Builder &builder) {
  std::vector<Abstract> items;
  return std::visit(
      [&]<typename T>(const T &value) -> Abstract {
        if constexpr (std::is_same_v<T, Tensor>) {
          return TensorObject(builder.constant(value), /*external=*/true);
        } else if constexpr (std::is_same_v<T, int64_t>) {
          return Index(value);
        } else if constexpr (std::is_same_v<T, Dict>) {
          for (size_t i = 0; i < value.keys.size(); ++i)
            items.insert(items.end(), {of(value.keys[i], builder), of(value.values[i], builder)});
          return container(Type::Kind::Dict, std::move(items));
        } else if constexpr (std::is_same_v<T, List> || std::is_same_v<T, Tuple>) {
          for (const Datum &item : value.items)
            items.push_back(of(item, builder));
          return container(std::is_same_v<T, List> ? Type::Kind::List : Type::Kind::Tuple,
                           std::move(items));
        } else {
          return value;
        }
      },
      static_cast<const Datum::variant &>(constant));
}

bool Abstract::isSequence() const {
  return is<Container>() && get<Container>().kind != Type::Kind::Dict;
}

std::vector<Abstract> &Abstract::items() const {
  if (!isSequence())
    fail("expected a list or a tuple, but got {}", describe());
  return *get<Container>().items;
}

bool Abstract::isInstanceOf(const Type &type) const {
  using Kind = Type::Kind;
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
    return is<TensorObject>();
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
  if (is<TensorObject>())
    return "Tensor";
  if (is<Container>())
    return !isSequence() ? "dict" : get<Container>().kind == Type::Kind::List ? "list" : "tuple";
  return std::array{"None", "bool", "int", "float", "float", "str"}.at(index());
}

std::string Abstract::text(Assumptions &assumptions) const {
  if (is<std::string>())
    return get<std::string>();
  if (is<bool>())
    return get<bool>() ? "True" : "False";
  if (is<Index>())
    return std::to_string(assumptions.pin(get<Index>()));
  if (isFloat())
    return fmt::format("{}", is<double>() ? get<double>() : get<SymbolicFloat>().pin(assumptions));
  if (!isSequence())
    return describe();
  std::string joined;
  for (const Abstract &item : items())
    joined += (joined.empty() ? "" : ", ") + item.text(assumptions);
  return get<Container>().kind == Type::Kind::List ? "[" + joined + "]" : "(" + joined + ")";
}

} // namespace fusejit
