#include "fusejit/IR/Primitives.h"
#include "fusejit/Transforms/Passes.h"

#include <algorithm>
#include <unordered_set>

namespace fusejit {
namespace {

bool sameAttribute(const Attribute &a, const Attribute &b) {
  if (a.index() != b.index())
    return false;
  if (const auto *datum = std::get_if<Datum>(&a))
    return identical(*datum, std::get<Datum>(b));
  const auto *indices = std::get_if<Indices>(&a);
  return indices && *indices == std::get<Indices>(b);
}

bool sameInputs(const Node &a, const Node &b) {
  auto op = mapOpOf(a);
  bool commutes = op == ScalarOp::Add || op == ScalarOp::Mul || op == ScalarOp::And ||
                  op == ScalarOp::Or || op == ScalarOp::Xor || op == ScalarOp::Eq ||
                  op == ScalarOp::Ne;
  return commutes ? std::ranges::is_permutation(a.inputs(), b.inputs()) : a.inputs() == b.inputs();
}

struct SameResult {
  size_t operator()(const Node *node) const {
    size_t hash = std::hash<std::string>()(node->kind());
    for (const Value *input : node->inputs())
      hash += std::hash<const Value *>()(input);
    if (const Tensor *tensor = tensorOf(node->output()))
      hash += tensor->rank() == 0 ? tensor->at(0).bits() : std::hash<void *>()(tensor->data);
    for (const auto &[name, attribute] : node->attributes())
      if (const auto *indices = std::get_if<Indices>(&attribute))
        for (const Index &index : *indices)
          hash = hash * 31 + index.hash();
    return hash;
  }

  bool operator()(const Node *a, const Node *b) const {
    return a->kind() == b->kind() && sameInputs(*a, *b) && a->output()->type == b->output()->type &&
           std::ranges::equal(a->attributes(), b->attributes(), [](const auto &x, const auto &y) {
             return x.first == y.first && sameAttribute(x.second, y.second);
           });
  }
};

} // namespace

void eliminateCommonSubexpressions(Graph &graph, const PassContext &) {
  std::unordered_set<Node *, SameResult, SameResult> seen;
  for (Node *node : graph.nodes()) {
    if (!primitiveOf(*node) && !(node->is(kinds::constant) && tensorOf(node->output())))
      continue;
    if (auto [first, isNew] = seen.insert(node); !isNew) {
      node->output()->replaceAllUsesWith((*first)->output());
      node->destroy();
    }
  }
}

} // namespace fusejit
