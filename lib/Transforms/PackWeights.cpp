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
    if (!statics.contains(weights) || weights->rank() != 2)
      continue;
    Index depth = weights->sizes()[0];
    Index columns = weights->sizes()[1];
    int64_t panel = context.target.panelWidth(weights->dtype(), columns.constant());
    Indices sizes{ceilDiv(columns, panel), depth, panel};
    Indices at = coordinatesOf(sizes);
    Builder builder(node, context.assumptions);
    builder.place = node->place;
    // The last panel is padded with copies of the last column, whose products are never read.
    Expr panels =
        view({&builder, weights}, sizes, {at[1], min(at[0] * panel + at[2], columns - 1)});
    node->setInput(1, insertCopy(panels.value, node));
    node->set("panel", Datum(panel));
  }
}

} // namespace fusejit
