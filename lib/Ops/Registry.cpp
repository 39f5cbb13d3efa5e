#include "Families.h"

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

void markAliases(const Abstract &result, const TensorObject &base) {
  if (result.isSequence())
    for (const Abstract &item : result.items())
      markAliases(item, base);
  else if (result.get<TensorObject>().read().dtype() == base.read().dtype())
    result.get<TensorObject>().aliasWith(base);
}

/// Definitions leave layouts and devices unread.
void requireDenseOnCpu(const Schema &schema, std::span<const Abstract> bound) {
  using Kind = Schema::Argument::Kind;
  for (size_t i = 0; i < schema.arguments.size(); ++i) {
    Kind kind = schema.arguments[i].kind;
    if (kind == Kind::Layout && bound[i].is<Index>() && bound[i].get<Index>() != 0)
      fail("only the strided layout is supported");
    if (kind == Kind::Device && bound[i].is<std::string>() &&
        !bound[i].get<std::string>().starts_with("cpu"))
      fail("the device '{}' is not supported; move the model to the CPU before saving it",
           bound[i].get<std::string>());
  }
}

/// What an in-place op reads from a view of its target depends on the order of its writes.
void requireSeparate(const TensorObject &target, const Abstract &operand) {
  if (operand.is<TensorObject>() && operand.get<TensorObject>().mayShareMemory(target) &&
      operand.get<TensorObject>().read().value != target.read().value)
    fail("an in-place op that also reads a view of its target is not supported");
}

void writeBack(std::span<const Abstract> bound, const Abstract &result, bool mayResize) {
  if (bound.empty() || !bound[0].is<TensorObject>() || !result.is<TensorObject>())
    fail("only tensors can be changed in place");
  const auto &target = bound[0].get<TensorObject>();
  for (const Abstract &operand : bound)
    requireSeparate(target, operand);
  Expr before = target.read();
  Expr after = result.get<TensorObject>().read();
  bool loses = isFloat(after.dtype()) ? !isFloat(before.dtype())
                                      : isInteger(after.dtype()) && before.dtype() == DType::Bool;
  if (loses)
    fail("a {} result cannot be written to {}", toString(after.dtype()), before.describe());
  after = cast(after, before.dtype());
  target.write(mayResize ? after : expand(after, before.sizes()));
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
  Expr number = FromAbstract<Expr>::convert(argument, builder);
  if (auto value = number.rank() == 0 ? indexOf(number) : std::nullopt)
    return static_cast<double>(builder.assumptions.pin(*value));
  if (auto value = scalarOf(number.value))
    return value->toFloat();
  fail("a number that is read from a tensor's elements is not supported");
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

const OpRegistry &OpRegistry::builtin() {
  static const OpRegistry registry = [] {
    OpRegistry ops;
    for (auto define :
         {defineScalarOps, defineContainerOps, defineMetadataOps, defineElementwiseOps,
          defineActivationOps, defineShapeOps, defineIndexingOps, defineCreationOps,
          defineReductionOps, defineNormalizationOps, defineMatmulOps})
      define(ops);
    return ops;
  }();
  return registry;
}

void OpRegistry::add(std::string_view schema, Definition definition) {
  Overload overload{Schema::parse(schema), std::move(definition)};
  overloads[overload.schema.name].push_back(std::move(overload));
}

bool OpRegistry::knows(std::string_view kind) const {
  return overloads.contains(kind) || overloads.contains(functionalForm(kind).value_or(""));
}

std::vector<std::string> OpRegistry::names() const {
  std::vector<std::string> found;
  found.reserve(overloads.size());
  for (const auto &entry : overloads)
    found.push_back(entry.first);
  return found;
}

Abstract OpRegistry::call(std::string_view kind, std::span<const Abstract> arguments,
                          std::span<const std::string> keywords, Builder &builder) const {
  require(knows(kind) && keywords.size() <= arguments.size(), "a call names a known op");
  bool inPlace = !overloads.contains(kind);
  const auto &candidates = overloads.find(inPlace ? *functionalForm(kind) : kind)->second;
  // Numbers alone never make a tensor, unless an op's schema says so.
  bool hasTensor = std::ranges::any_of(arguments, &Abstract::is<TensorObject>);
  for (bool lenient : {false, hasTensor})
    for (const auto &[schema, definition] : candidates) {
      auto bound = schema.bind(arguments, keywords, lenient);
      if (!bound)
        continue;
      requireDenseOnCpu(schema, *bound);
      Abstract result = definition(builder, *bound);
      if (inPlace) {
        writeBack(*bound, result, schema.returnsAlias);
        return bound->front();
      }
      if (schema.returnsAlias && bound->front().is<TensorObject>())
        markAliases(result, bound->front().get<TensorObject>());
      return result;
    }
  std::string given;
  size_t positional = arguments.size() - keywords.size();
  for (size_t i = 0; i < arguments.size(); ++i)
    given +=
        fmt::format("{}{}{}", i ? ", " : "", i < positional ? "" : keywords[i - positional] + "=",
                    arguments[i].describe());
  fail("no supported overload takes ({})", given);
}

} // namespace fusejit
