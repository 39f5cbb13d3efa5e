#include "Rewriting.h"

#include "fusejit/Transforms/Passes.h"

namespace fusejit {

void materializeOutputs(Graph &graph, const PassContext &) {
  auto statics = findStaticValues(graph);
  std::unordered_set<const Value *> claimed;
  Node *end = graph.block().returnNode();
  for (size_t i = 0; i < end->inputs().size(); ++i) {
    // The step that computes a tensor can write it straight to the output that reshapes it.
    Value *computed = end->input(i);
    if (isPrimitive(computed, Primitive::View) && isReshape(*computed->node()))
      computed = computed->node()->input(0);
    const Node &node = *computed->node();
    bool isStep = primitiveOf(node) || node.is(kinds::native) || node.is(kinds::recurrence);
    if (!isStep || isVirtual(node) || statics.contains(computed) ||
        !claimed.insert(computed).second)
      end->setInput(i, insertCopy(end->input(i), end));
  }
}

} // namespace fusejit
