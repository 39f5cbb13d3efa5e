#include "Rewriting.h"

#include "fusejit/Ops/Builder.h"
#include "fusejit/Transforms/Passes.h"

namespace fusejit {

void packWeights(Graph &graph, const PassContext &context) {
  auto statics = findStaticValues(graph);
  for (Node *node : graph.nodes()) {
    if (primitiveOf(*node) != Primitive::Matmul || node->has("panel"))
      continue;
    Value *weights = node->input(1);
    if (!statics.contains(weights) || weights->rank() == maxRank ||
        node->output()->rank() == maxRank)
      continue;
    Indices sizes = weights->sizes();
    Index columns = sizes.back();
    int64_t panel = context.target.panelWidth(weights->dtype(), columns.constant());
    sizes.insert(sizes.end() - 2, ceilDiv(columns, panel));
    sizes.back() = panel;
    Indices at = coordinatesOf(sizes);
    // The last panel is padded with copies of the last column, whose products are never read.
    at.back() = min(at.end()[-3] * panel + at.back(), columns - 1);
    at.erase(at.end() - 3);
    Builder builder(node, context.assumptions);
    builder.place = node->place;
    node->setInput(1, insertCopy(view({&builder, weights}, sizes, at).value, node));
    node->set("panel", Datum(panel));
  }
}

} // namespace fusejit
