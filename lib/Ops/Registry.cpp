#include "Aliasing.h"
#include "Families.h"
#include "ResultLayouts.h"

#include <algorithm>

namespace fusejit {
namespace {

/// "aten::add" for "aten::add_", and "aten::__and__" for "aten::__iand__".
std::optional<std::string> functionalForm(std::string_view kind) {
  constexpr std::string_view augmented = "aten::__i";
  if (kind.starts_with(augmented))
    return fmt::format("aten::__{}", kind.substr(augmented.size()));
  if (kind.ends_with('_') && !kind.ends_with("__"))
    return std::string(kind.substr(0, kind.size() - 1));
  return std::nullopt;
}

Expr tensorOfNumber(const Abstract &number, Builder &builder) {
  if (number.is<Index>())
    return builder.index(number.get<Index>());
  if (number.is<bool>())
    return builder.scalar(Scalar::fromInt(number.get<bool>(), DType::Bool));
  if (number.is<double>())
    return builder.scalar(Scalar::fromFloat(number.get<double>()));
  Expr bits = builder.index(number.get<SymbolicFloat>().bits);
  return builder.create(kindOf(ScalarOp::Bitcast), {&bits, 1}, DType::Float64, {});
}

/// Definitions leave layouts and devices unread. What was saved for a GPU runs on the CPU.
void requireDenseOnCpu(const Schema &schema, std::span<const Abstract> bound) {
  using Kind = Schema::Argument::Kind;
  for (size_t i = 0; i < schema.arguments.size(); ++i) {
    Kind kind = schema.arguments[i].kind;
    if (kind == Kind::Layout && bound[i].is<Index>() && bound[i].get<Index>() != 0)
      fail("only the strided layout is supported");
    if (kind == Kind::Device && bound[i].is<std::string>() &&
        !bound[i].get<std::string>().starts_with("cpu") &&
        !bound[i].get<std::string>().starts_with("cuda"))
      fail("the device '{}' is not supported; move the model to the CPU before saving it",
           bound[i].get<std::string>());
  }
}

} // namespace

template <>
Abstract FromAbstract<Abstract>::convert(const Abstract &argument, Builder &) {
  return argument;
}

template <>
Expr FromAbstract<Expr>::convert(const Abstract &argument, Builder &builder) {
  if (argument.is<TensorObject>())
    return argument.get<TensorObject>().read();
  Expr number = tensorOfNumber(argument, builder);
  number.isNumber = true;
  return number;
}

template <>
Index FromAbstract<Index>::convert(const Abstract &argument, Builder &) {
  return argument.get<Index>();
}

template <>
int64_t FromAbstract<int64_t>::convert(const Abstract &argument, Builder &builder) {
  return builder.assumptions.pin(argument.get<Index>());
}

template <>
double FromAbstract<double>::convert(const Abstract &argument, Builder &builder) {
  if (argument.is<double>())
    return argument.get<double>();
  if (argument.is<SymbolicFloat>())
    return argument.get<SymbolicFloat>().pin(builder.assumptions);
  if (argument.is<Index>())
    return static_cast<double>(builder.assumptions.pin(argument.get<Index>()));
  if (argument.is<bool>())
    return argument.get<bool>();
  Expr number = FromAbstract<Expr>::convert(argument, builder);
  if (auto value = number.rank() == 0 ? indexOf(number) : std::nullopt)
    return static_cast<double>(builder.assumptions.pin(*value));
  return loneElementOf(number).toFloat();
}

template <>
bool FromAbstract<bool>::convert(const Abstract &argument, Builder &) {
  return argument.get<bool>();
}

template <>
DType FromAbstract<DType>::convert(const Abstract &argument, Builder &builder) {
  int64_t code = FromAbstract<int64_t>::convert(argument, builder);
  auto dtype = fromScalarTypeCode(code);
  if (!dtype)
    fail("PyTorch's dtype number {} is not supported", code);
  return *dtype;
}

template <>
std::string FromAbstract<std::string>::convert(const Abstract &argument, Builder &) {
  return argument.get<std::string>();
}

void OpRegistry::addFamily(std::string_view name, void (*define)(OpRegistry &), bool pointwise) {
  families.push_back({name, pointwise});
  define(*this);
}

OpRegistry::Overload &OpRegistry::add(std::string_view schema) {
  Overload overload{.schema = Schema::parse(schema)};
  overload.layout = layoutRuleOf(overload.schema, families.back().pointwise);
  return add(std::move(overload));
}

OpRegistry::Overload &OpRegistry::add(Overload overload) {
  families.back().ops.insert(overload.schema.name);
  std::vector<Overload> &named = overloads[overload.schema.name];
  overload.number = named.size();
  return named.emplace_back(std::move(overload));
}

void OpRegistry::defineSynonym(const std::string &name, const std::string &original, bool copies) {
  for (Overload overload : overloads.at(original)) {
    overload.schema.name = name;
    if (copies)
      overload.schema.returns = Schema::Returns::New;
    if (overload.schema.touchesTensors)
      add(std::move(overload));
  }
}

bool OpRegistry::readsStrides(std::string_view kind) const {
  auto found = overloads.find(functionalForm(kind).value_or(std::string(kind)));
  return found != overloads.end() && found->second.front().schema.readsStrides;
}

bool OpRegistry::knows(std::string_view kind) const {
  return overloads.contains(kind) || overloads.contains(functionalForm(kind).value_or(""));
}

std::string OpRegistry::table() const {
  std::string text = "| Family | Ops |\n|---|---|\n";
  for (const Family &family : families) {
    std::string names;
    for (std::string_view name : family.ops)
      names += fmt::format("{}`{}`", names.empty() ? "" : ", ",
                           name.starts_with("aten::") ? name.substr(name.rfind(':') + 1) : name);
    text += fmt::format("| {} | {} |\n", family.name, names);
  }
  return text;
}

const NativeBody &OpRegistry::nativeBody(const std::string &kind, size_t overload) const {
  return overloads.at(kind).at(overload).native;
}

OpRegistry::Effects OpRegistry::effectsOf(std::string_view kind,
                                          std::span<const Type::Kind> positional) const {
  using enum Effects::Aliases;
  auto join = [](std::optional<Type::Kind> &known, Type::Kind more) {
    known = known.value_or(more) == more ? more : Type::Kind::Any;
  };
  Effects effects;
  std::optional<Type::Kind> result;
  for (bool inPlace : {false, true}) {
    auto family = overloads.find(inPlace ? functionalForm(kind).value_or("") : kind);
    if (family == overloads.end())
      continue;
    for (const Overload &overload : family->second) {
      const Schema &schema = overload.schema;
      if (!schema.mayTake(positional) || (inPlace && !schema.touchesTensors))
        continue;
      join(result, schema.result);
      if (inPlace || schema.writesFirst)
        join(effects.writes, schema.touchesTensors ? Type::Kind::Tensor : Type::Kind::List);
      effects.viewsLoneOperand |= schema.viewsLoneOperand;
      bool passesOn =
          !schema.touchesTensors && (schema.result != Type::Kind::Int || schema.writesFirst);
      bool givesFirst = inPlace || schema.writesFirst || schema.returns != Schema::Returns::New;
      effects.aliases = std::max(effects.aliases, passesOn ? All : givesFirst ? First : None);
    }
  }
  effects.result = result.value_or(Type::Kind::Any);
  return effects;
}

Abstract OpRegistry::Call::run(Builder &builder) const {
  const Schema &schema = overload->schema;
  requireDenseOnCpu(schema, arguments);
  size_t pins = builder.assumptions.pinCount();
  Abstract result = isNative() ? planNative(builder) : overload->definition(builder, arguments);
  if (builder.mayDefer && !schema.touchesTensors && builder.assumptions.pinCount() != pins)
    throw NeedsRuntime();
  result = placeResult(schema, arguments, std::move(result), inPlace ? nullptr : overload->layout);
  if (!inPlace)
    return result;
  writeBack(schema, arguments, result);
  return arguments.front();
}

OpRegistry::Call OpRegistry::resolve(std::string_view kind, std::span<const Abstract> arguments,
                                     std::span<const std::string> keywords) const {
  auto found = overloads.find(kind);
  // An explicit in-place form, such as aten::add_ on lists, stands beside the derived one.
  auto functional = found == overloads.end() || kind.ends_with('_')
                        ? overloads.find(functionalForm(kind).value_or(""))
                        : overloads.end();
  require(keywords.size() <= arguments.size(), "each keyword has an argument");
  // Numbers alone never make a tensor, unless an op's schema says so.
  bool hasTensor = std::ranges::any_of(arguments, &Abstract::isTensor);
  for (bool lenient : {false, hasTensor})
    for (auto family : {found, functional})
      if (family != overloads.end())
        for (const Overload &overload : family->second)
          if (auto bound = overload.schema.bind(arguments, keywords, lenient))
            return {&overload, std::move(*bound), family == functional};
  std::string given;
  size_t positional = arguments.size() - keywords.size();
  for (size_t i = 0; i < arguments.size(); ++i)
    given +=
        fmt::format("{}{}{}", i ? ", " : "", i < positional ? "" : keywords[i - positional] + "=",
                    arguments[i].describe());
  fail("no supported overload takes ({})", given);
}

} // namespace fusejit
