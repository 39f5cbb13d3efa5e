#include "Aliasing.h"

#include "ResultLayouts.h"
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

void layOutBy(LayoutRule rule, const Schema &schema, std::span<const Abstract> arguments,
              const Abstract &result) {
  size_t position = 0;
  for (const Abstract &item : itemsOrSelf(result))
    if (const auto *made = std::get_if<TensorObject>(&item);
        rule && made && made->read().builder->guardsSharing)
      if (auto order = rule({schema, arguments, *made, position++}); !order.empty())
        made->layOut(order);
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
                     LayoutRule rule) {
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
  if (!result.is<TensorObject>()) {
    layOutBy(rule, schema, arguments, result);
    return result;
  }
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
  if (order)
    made.layOut(*order);
  else
    layOutBy(rule, schema, arguments, result);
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
