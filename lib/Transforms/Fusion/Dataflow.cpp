#include "Dataflow.h"

#include "../Rewriting.h"

#include <algorithm>

namespace fusejit {
namespace {

Read describeRead(const Node &reader, Value *operand) {
  Read read{operand};
  read.sizes = primitiveOf(reader) == Primitive::Map ? reader.output()->sizes() : operand->sizes();
  Indices coordinates = coordinatesOf(read.sizes);
  read.map = broadcastCoordinates(coordinates, operand->sizes());
  for (; isPrimitive(read.source, Primitive::View); read.source = read.source->node()->input(0))
    read.map = applyMap(read.source->node()->indices("map"), read.map);
  const Indices &stored = read.source->sizes();
  read.inOrder = (stored == read.sizes && read.map == coordinates) ||
                 (product(stored) == product(read.sizes) &&
                  linearize(read.map, contiguousStrides(stored)) ==
                      linearize(coordinates, contiguousStrides(read.sizes)));
  return read;
}

} // namespace

std::vector<Step> findSteps(const Graph &graph) {
  auto statics = findStaticValues(graph);
  std::vector<Step> steps;
  std::unordered_map<const Node *, size_t> numbers;
  auto producerOf = [&](Value *value) -> std::optional<size_t> {
    auto found = numbers.find(baseOf(value)->node());
    return found == numbers.end() ? std::nullopt : std::optional(found->second);
  };
  for (Node *node : graph.nodes()) {
    if (isVirtual(*node) || node->is(kinds::constant))
      continue;
    Step step{node, primitiveOf(*node)};
    step.isStatic = step.primitive && statics.contains(node->output());
    for (Value *input : node->inputs()) {
      Read &read =
          step.reads.emplace_back(step.primitive ? describeRead(*node, input) : Read{input});
      read.producer = producerOf(input);
      if (read.producer)
        steps[*read.producer].consumers.push_back(steps.size());
    }
    numbers[node] = steps.size();
    steps.push_back(std::move(step));
  }
  for (Value *output : graph.outputs())
    if (auto producer = producerOf(output)) {
      steps[*producer].returned = true;
      steps[*producer].isStatic = false;
    }
  return steps;
}

std::optional<size_t> positionIn(Members members, std::optional<size_t> step) {
  if (!step)
    return std::nullopt;
  auto found = std::ranges::lower_bound(members, *step);
  if (found == members.end() || *found != *step)
    return std::nullopt;
  return found - members.begin();
}

bool escapes(const Step &step, Members members) {
  return step.returned || std::ranges::any_of(step.consumers, [&](size_t consumer) {
           return !positionIn(members, consumer);
         });
}

} // namespace fusejit
