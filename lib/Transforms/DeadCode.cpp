#include "fusejit/IR/Primitives.h"
#include "fusejit/Transforms/Passes.h"

#include <algorithm>

namespace fusejit {

void eliminateDeadCode(Graph &graph, const PassContext &) {
  for (Node *node = graph.block().back(); node;) {
    Node *previous = node->previous();
    bool pure = primitiveOf(*node) || node->is(kinds::constant) || node->is(kinds::native) ||
                node->is(kinds::recurrence);
    if (pure && std::ranges::none_of(node->outputs(), &Value::hasUses))
      node->destroy();
    node = previous;
  }
}

} // namespace fusejit
