#include "Interpreter.h"

#include "fusejit/Ops/Nodes.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

bool isSupported(const Node &node, const SpecializeOptions &options) {
  return isKnownNode(node) || options.hostOps.contains(node.kind());
}

void collectUnknown(const Graph &graph, const SpecializeOptions &options, NodesByKind &unknown) {
  walk(graph.block(), [&](const Node *node) {
    if (!isSupported(*node, options))
      unknown[node->kind()].push_back(node);
    else if (node->has("Subgraph"))
      collectUnknown(node->subgraph(), options, unknown);
  });
}

} // namespace

NodesByKind findUnknownOps(const Graph &graph, const SpecializeOptions &options) {
  NodesByKind unknown;
  collectUnknown(graph, options, unknown);
  return unknown;
}

void reportUnknownOps(const Graph &graph, const SpecializeOptions &options) {
  std::string list;
  for (const auto &[kind, nodes] : findUnknownOps(graph, options)) {
    list += "\n  " + kind;
    if (!nodes[0]->place.empty())
      list += " at " + nodes[0]->place;
    if (nodes.size() > 1)
      list += fmt::format(" ({} uses)", nodes.size());
  }
  fail("the model uses ops that are not supported:{}", list);
}

void checkOpsAreKnown(const Graph &graph, const SpecializeOptions &options) {
  if (!std::ranges::all_of(graph.nodes(),
                           [&](const Node *node) { return isSupported(*node, options); }))
    reportUnknownOps(graph, options);
}

} // namespace fusejit
