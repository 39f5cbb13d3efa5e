#include "Aliasing.h"

#include "fusejit/Ops/Strides.h"

#include "fusejit/Ops/Views.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

/// PyTorch's numbers for its memory formats.
enum MemoryFormat : uint8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

const Abstract *argumentNamed(const Schema &schema, std::span<const Abstract> arguments,
                              std::string_view name) {
  auto found = std::ranges::find(schema.arguments, name, &Schema::Argument::name);
  return found == schema.arguments.end() ? nullptr : &arguments[found - schema.arguments.begin()];
}

std::span<const Abstract> itemsOrSelf(const Abstract &value) {
  return value.isSequence() ? std::span(value.items()) : std::span(&value, 1);
}

/// The operands from which an op takes a channels-last format, if it is one of those that do.
struct FormatSources {
  std::span<const Abstract> operands;
  bool needsAll = false;
};

FormatSources formatSourcesOf(std::string_view name, std::span<const Abstract> arguments) {
  constexpr std::string_view space = "aten::";
  if (!name.starts_with(space))
    return {};
  name.remove_prefix(space.size());
  auto has = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](auto part) { return name.find(part) != name.npos; });
  };
  if (name == "cat" || name.starts_with("concat"))
    return {arguments[0].items(), /*needsAll=*/true};
  if (name.starts_with("conv") || name.starts_with("_conv"))
    return {arguments.first(2)};
  const Abstract &mode = arguments[std::min<size_t>(2, arguments.size() - 1)];
  bool pads = name == "pad" && !(mode.is<std::string>() && mode.get<std::string>() == "circular");
  if (pads || name == "roll" || name == "flip" ||
      has({"pool", "batch_norm", "group_norm", "upsample_", "interpolate", "shuffle", "tion_pad",
           "constant_pad"}))
    return {arguments.first(1)};
  return {};
}

/// Image ops give channels-last results for channels-last operands.
void keepChannelsLast(const Schema &schema, std::span<const Abstract> arguments,
                      const Abstract &result) {
  auto [operands, needsAll] = formatSourcesOf(schema.name, arguments);
  if (operands.empty())
    return;
  for (const Abstract &item : itemsOrSelf(result)) {
    const auto *made = std::get_if<TensorObject>(&item);
    if (!made || !made->read().builder->guardsSharing)
      continue;
    size_t rank = made->sizes().size();
    // With four dimensions, the operand of a 3-D op has no batch.
    bool isVolume = rank == 5 || schema.name.find("3d") != std::string::npos;
    auto order = orderOfFormat(isVolume ? ChannelsLast3d : ChannelsLast, rank);
    if (!order)
      continue;
    auto count = std::ranges::count_if(operands, [&](const Abstract &operand) {
      return operand.is<TensorObject>() &&
             suggestsOrder(made->read().assumptions(), operand.get<TensorObject>(), *order);
    });
    if (count > 0 && (!needsAll || count == std::ssize(operands)))
      made->layOut(*order);
  }
}

} // namespace

std::optional<std::vector<size_t>> orderOfFormat(int64_t format, size_t rank) {
  if (format == Contiguous)
    return rowMajor(rank);
  if (format == Preserve || rank != (format == ChannelsLast ? 4 : 5))
    return std::nullopt;
  return channelsLastOrder(rank);
}

Abstract placeResult(const Schema &schema, std::span<const Abstract> arguments, Abstract result,
                     bool pointwise) {
  if (arguments.empty() || !schema.touchesTensors)
    return result;
  const auto *self = std::get_if<TensorObject>(arguments.data());
  if (schema.returns == Schema::Returns::View && self) {
    if (schema.viewMayBeSelf && result.get<TensorObject>().sizes() == self->sizes())
      return *self;
    for (const Abstract &item : itemsOrSelf(result))
      item.get<TensorObject>().tryViewOf(schema.readsStrides ? self->whole() : *self);
    return result;
  }
  if (schema.returns == Schema::Returns::View && arguments[0].isSequence())
    for (size_t i = 0; i < result.items().size(); ++i)
      result.items()[i].get<TensorObject>().tryViewOf(arguments[0].items()[i].get<TensorObject>());
  keepChannelsLast(schema, arguments, result);
  if (!result.is<TensorObject>())
    return result;
  const auto &made = result.get<TensorObject>();
  const Abstract *format = argumentNamed(schema, arguments, "memory_format");
  std::optional<std::vector<size_t>> order;
  if (format && format->is<Index>() && format->get<Index>() != Preserve) {
    order = orderOfFormat(made.read().assumptions().pin(format->get<Index>()), made.sizes().size());
    if (!order)
      fail("a tensor of {} dimensions cannot have that channels-last format", made.sizes().size());
  }
  const Abstract *copy = argumentNamed(schema, arguments, "copy");
  if (schema.returns == Schema::Returns::SelfIfUnchanged && self &&
      made.read().value == self->read().value && !(copy && copy->get<bool>()) &&
      (!order || self->isDense(*order)))
    return *self;
  if (Builder &builder = *made.read().builder;
      !order && (pointwise || format) && builder.guardsSharing) {
    // A conversion follows only the tensor that it converts.
    std::vector<TensorObject> operands;
    for (const Abstract &operand : pointwise ? arguments : arguments.first(1))
      if (operand.is<TensorObject>() &&
          operand.get<TensorObject>().sizes().size() <= made.sizes().size())
        operands.push_back(operand.get<TensorObject>());
    order = pointwiseOrder(builder.assumptions, made.sizes(), operands);
  }
  if (order)
    made.layOut(*order);
  return result;
}

void writeBack(const Schema &schema, std::span<const Abstract> arguments, const Abstract &result) {
  if (arguments.empty() || !arguments[0].is<TensorObject>() || !result.is<TensorObject>())
    fail("this op has no in-place form");
  const auto &target = arguments[0].get<TensorObject>();
  if (schema.returns == Schema::Returns::View)
    return target.become(result.get<TensorObject>());
  // Whether an operand that overlaps the target is an error depends on their addresses.
  for (const Abstract &operand : arguments)
    if (const auto *other = std::get_if<TensorObject>(&operand);
        other && &other->memory() == &target.memory() && other->read().value != target.read().value)
      throw NeedsRuntime{NeedsRuntime::Reason::WritesElements};
  Expr before = target.read();
  Expr after = result.get<TensorObject>().read();
  bool loses = isFloat(after.dtype()) ? !isFloat(before.dtype())
                                      : isInteger(after.dtype()) && before.dtype() == DType::Bool;
  if (loses)
    fail("a {} result cannot be written to {}", toString(after.dtype()), before.describe());
  target.write(expand(cast(after, before.dtype()), before.sizes()));
}

} // namespace fusejit
