#include "DynamicSizes.h"

#include "fusejit/IR/Evaluator.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

using Kind = Type::Kind;

/// Each doubles the corners.
constexpr size_t mostMixedDimensions = 5;

size_t positionOf(const Index &symbol) { return symbol.asVariable()->id; }

/// Every number in `pattern` is a symbol.
void collect(const Pattern &pattern, const Type &type, const Signature &call,
             std::map<size_t, Index> &found) {
  if (type.kind == Kind::Optional)
    return collect(pattern, type.elements[0], call, found);
  if (type.kind != pattern.type.kind)
    return;
  if (type.kind == Kind::Int)
    found[positionOf(pattern.number)] = call.numbers[positionOf(pattern.number)];
  if (type.sizes && type.sizes->size() == pattern.type.sizes->size())
    for (size_t dim = 0; dim < type.sizes->size(); ++dim)
      if (!(*type.sizes)[dim].isConstant())
        found[positionOf((*pattern.type.sizes)[dim])] = (*type.sizes)[dim];
  for (size_t i = 0; i < pattern.items.size() && !type.elements.empty(); ++i)
    collect(pattern.items[i], type.elements[i % type.elements.size()], call, found);
}

} // namespace

DynamicSizes::DynamicSizes(const Function &function, std::span<const DynamicDimension> requested)
    : arguments(function.parameters().begin(), function.parameters().end()),
      isDeclared(function.declaresShapes) {
  for (const Dimension &dimension : function.dimensions)
    dimensions.push_back({dimension});
  if (isDeclared)
    for (Argument &argument : arguments)
      nameSizes(argument.type);
  for (const auto &[input, dim, name] : requested) {
    size_t position = std::ranges::find(arguments, input, &Argument::name) - arguments.begin();
    if (position == arguments.size())
      continue;
    const Argument &argument = arguments[position];
    Type type = isDeclared ? function.parameters()[position].type
                           : argument.example.value_or(argument.type);
    const std::optional<Indices> &sizes = type.sizes;
    if (dim >= (sizes ? sizes->size() : maxRank) ||
        (isDeclared && sizes && (*sizes)[dim].isConstant()))
      fail("dimension {} of input '{}' cannot vary: the model takes {}", dim, input,
           describeDeclared(type, function.dimensions));
    if (!isDeclared || !sizes)
      requestedSizes[{position, dim}] = dimensionNamed(name, dim);
  }
}

/// Sizes without a name are taken to agree with others at their position.
Index DynamicSizes::dimensionNamed(const std::string &name, size_t position) {
  std::string key = name.empty() ? fmt::format("dimension {}", position) : name;
  auto found = std::ranges::find_if(
      dimensions, [&](const Varying &known) { return known.dimension.name == key; });
  int number = static_cast<int>(found - dimensions.begin());
  if (found == dimensions.end())
    dimensions.push_back({{key}});
  dimensions[number].leads |= position == 0;
  return Index(Variable{Variable::Kind::Size, number});
}

void DynamicSizes::nameSizes(Type &type) {
  for (Type &element : type.elements)
    nameSizes(element);
  for (size_t dim = 0; type.sizes && dim < type.sizes->size(); ++dim)
    for (Variable variable : (*type.sizes)[dim].variables()) {
      if (variable.isSymbol())
        dimensions[variable.id].leads |= dim == 0;
      else
        (*type.sizes)[dim] = dimensionNamed("", dim);
    }
}

std::map<size_t, Index> DynamicSizes::findIn(const Signature &call) const {
  std::map<size_t, Index> found;
  if (!isDeclared && requestedSizes.empty())
    return found;
  std::vector<Pattern> patterns = call.patterns(std::vector(call.numbers.size(), true));
  for (size_t i = 0; isDeclared && i < arguments.size(); ++i)
    if (!arguments[i].defaultValue)
      collect(patterns[i], arguments[i].type, call, found);
  for (const auto &[where, size] : requestedSizes)
    if (const auto &sizes = patterns[where.first].type.sizes; sizes && where.second < sizes->size())
      found[positionOf((*sizes)[where.second])] = size;
  return found;
}

std::vector<int64_t> DynamicSizes::numbersWith(const Signature &call,
                                               std::span<const int64_t> values) const {
  std::vector<int64_t> numbers = call.numbers;
  for (const auto &[position, size] : findIn(call))
    numbers[position] = size.evaluate(values);
  return numbers;
}

std::vector<int64_t> DynamicSizes::typical() const {
  // A plan is tuned for these: a few items, each a sequence or an image that strides divide.
  std::array<int64_t, 2> next{128, 3};
  std::vector<int64_t> values;
  for (const auto &[dimension, leads] : dimensions) {
    values.push_back(std::max(std::min(next[leads], dimension.max), dimension.min));
    next[leads] += leads ? 2 : 32;
  }
  return values;
}

std::vector<std::vector<int64_t>> DynamicSizes::corners() const {
  std::vector<std::vector<int64_t>> mixes{typical()};
  for (size_t i = 0; i < dimensions.size(); ++i)
    for (size_t mix = 0, count = i < mostMixedDimensions ? mixes.size() : 1; mix < count; ++mix) {
      mixes.push_back(mixes[mix]);
      mixes.back()[i] = std::max<int64_t>(dimensions[i].dimension.min, 1);
    }
  return mixes;
}

Datum DynamicSizes::exampleOf(const Type &type, const std::string &name) const {
  if (type.kind == Kind::Tuple) {
    Tuple items;
    for (const Type &element : type.elements)
      items.items.push_back(exampleOf(element, name));
    return items;
  }
  if (!type.isComplete())
    fail("the model records no shape for input '{}'; give example inputs", name);
  return Tensor::zeros(*type.dtype, evaluate(*type.sizes, typical()));
}

std::vector<Datum> DynamicSizes::exampleInputs() const {
  std::vector<Datum> inputs;
  inputs.reserve(arguments.size());
  for (const Argument &argument : arguments)
    inputs.push_back(argument.defaultValue
                         ? *argument.defaultValue
                         : exampleOf(argument.example.value_or(isDeclared ? argument.type : Type()),
                                     argument.name));
  return inputs;
}

} // namespace fusejit
