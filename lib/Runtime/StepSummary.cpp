#include "fusejit/Runtime/StepSummary.h"

#include "fusejit/IR/Primitives.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace fusejit {
namespace {

Index bytesOf(const Value *value) { return product(value->sizes()) * byteSize(value->dtype()); }

Index flopsOf(const Node &node) {
  auto primitive = primitiveOf(node);
  if (primitive == Primitive::Matmul)
    return product(node.output()->sizes()) * node.input(0)->sizes().back() * 2;
  auto op = mapOpOf(node);
  if (op == ScalarOp::Copy || op == ScalarOp::Cast || !isFloat(node.output()->dtype()))
    return 0;
  if (primitive == Primitive::Reduce)
    return product(node.input(0)->sizes());
  return op || primitive == Primitive::Scan
             ? product(node.output()->sizes()) * (op == ScalarOp::Fma ? 2 : 1)
             : 0;
}

/// A slice or a look-up reads only as much as it gives.
Index bytesRead(const Value *input) {
  Index total = 0;
  for (const Use &use : input->uses()) {
    auto primitive = primitiveOf(*use.user);
    bool picks = use.index == 0 && (primitive == Primitive::View || primitive == Primitive::Gather);
    total = total + bytesOf(picks ? use.user->output() : input);
  }
  return min(total, bytesOf(input));
}

void addOnce(std::vector<std::string> &list, const std::string &item) {
  if (!item.empty() && !std::ranges::contains(list, item))
    list.push_back(item);
}

std::vector<Node *> computingNodesOf(const Graph &group) {
  std::vector<Node *> nodes = group.nodes();
  std::erase_if(nodes, [](const Node *node) {
    auto primitive = primitiveOf(*node);
    return !primitive || primitive == Primitive::View || primitive == Primitive::Index;
  });
  return nodes;
}

} // namespace

std::string nameOf(const Graph &group) {
  std::vector<std::string> names;
  for (const Node *node : computingNodesOf(group))
    addOnce(names, node->kind().substr(node->kind().rfind(':') + 1));
  return fmt::format("{}", fmt::join(names, " "));
}

StepSummary summarize(const Node &step) {
  StepSummary summary;
  for (const Value *output : step.outputs())
    summary.bytes = summary.bytes + bytesOf(output);
  if (!step.is(kinds::fusionGroup)) {
    summary.name = step.is(kinds::native) ? step.string("op") : step.kind();
    addOnce(summary.places, step.place);
    for (const Value *input : step.inputs())
      summary.bytes = summary.bytes + bytesOf(input);
    return summary;
  }
  for (const Value *input : step.subgraph().inputs())
    summary.bytes = summary.bytes + bytesRead(input);
  summary.name = nameOf(step.subgraph());
  for (const Node *node : computingNodesOf(step.subgraph())) {
    addOnce(summary.places, node->place);
    summary.flops = summary.flops + flopsOf(*node);
  }
  return summary;
}

} // namespace fusejit
