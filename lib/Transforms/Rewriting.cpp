#include "Rewriting.h"

#include <algorithm>

namespace fusejit {

std::unordered_set<const Value *> findStaticValues(const Graph &graph) {
  std::unordered_set<const Value *> found;
  auto isStatic = [&](const Value *value) { return found.contains(value); };
  for (const Node *node : graph.nodes())
    if (node->is(kinds::constant) ||
        (primitiveOf(*node) && std::ranges::all_of(node->inputs(), isStatic) &&
         !usesSymbols(*node)))
      found.insert(node->output());
  return found;
}

bool isVirtual(const Node &node) {
  auto primitive = primitiveOf(node);
  return primitive == Primitive::View || primitive == Primitive::Index;
}

Value *insertCopy(Value *value, Node *position) {
  Node *copy = position->graph().create(kindOf(ScalarOp::Copy), {&value, 1});
  copy->place = value->node()->place;
  return copy->insertBefore(position)->addOutput(Type::tensor(value->dtype(), value->sizes()));
}

} // namespace fusejit
