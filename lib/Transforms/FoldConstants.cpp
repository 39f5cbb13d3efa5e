#include "fusejit/IR/Evaluator.h"
#include "fusejit/IR/Primitives.h"
#include "fusejit/Support/Check.h"
#include "fusejit/Transforms/Passes.h"

namespace fusejit {
namespace {

/// Past this many elements, compiling a kernel is quicker than evaluating.
constexpr int64_t largestFolded = 256;

bool isSmall(const Value *value) {
  Index count = product(value->sizes());
  return count.isConstant() && count.constant() <= largestFolded;
}

/// The elements of a small constant, also where an index expression or views give them.
std::optional<Tensor> elementsOf(const Value *value) {
  if (const Tensor *tensor = tensorOf(value))
    return *tensor;
  const Node &node = *value->node();
  auto primitive = primitiveOf(node);
  if ((primitive != Primitive::View && primitive != Primitive::Index) || usesSymbols(node))
    return std::nullopt;
  if (primitive == Primitive::Index)
    return evaluate(node, {});
  const Tensor *base = tensorOf(node.input(0));
  return base ? std::optional(evaluate(node, {base, 1})) : std::nullopt;
}

} // namespace

void foldConstants(Graph &graph, const PassContext &) {
  for (Node *node : graph.nodes()) {
    auto primitive = primitiveOf(*node);
    if (!primitive || usesSymbols(*node) || !isSmall(node->output()))
      continue;
    // Views and index expressions cost nothing as they are, unless they are one number.
    if ((primitive == Primitive::View || primitive == Primitive::Index) &&
        node->output()->rank() > 0)
      continue;
    std::vector<Tensor> operands;
    for (const Value *input : node->inputs())
      if (auto elements = isSmall(input) ? elementsOf(input) : std::nullopt)
        operands.push_back(*elements);
    if (operands.size() < node->inputs().size())
      continue;
    Tensor result = withPlace(node->place, [&] { return evaluate(*node, operands); });
    node->output()->replaceAllUsesWith(graph.createConstant(result)->insertBefore(node)->output());
  }
}

} // namespace fusejit
