#include "Dataflow.h"

#include "../Rewriting.h"

#include <algorithm>

namespace fusejit {
namespace {

class Outliner {
public:
  explicit Outliner(Graph &graph) : graph(graph) {}

  /// Rebuilds the graph after its last node. The old nodes are dead afterwards.
  void run(const std::vector<Step> &steps, const std::vector<Members> &groups) {
    std::vector<Node *> old = graph.nodes();
    for (Members members : groups) {
      if (steps[members[0]].primitive)
        outline(steps, members);
      else
        rebuild(*steps[members[0]].node);
    }
    Node *end = graph.block().returnNode();
    for (size_t i = 0; i < end->inputs().size(); ++i)
      end->setInput(i, outside(end->input(i)));
    std::for_each(old.rbegin(), old.rend(), [](Node *node) { node->destroy(); });
  }

private:
  void rebuild(const Node &node) {
    for (Value *input : node.inputs())
      outside(input);
    graph.block().append(graph.createClone(node, rebuilt));
  }

  /// What stands for `value` in the new graph.
  Value *outside(Value *value) {
    if (value->node() == graph.block().paramNode())
      return value;
    if (!rebuilt.contains(value))
      rebuild(*value->node());
    return rebuilt.at(value);
  }

  void outline(const std::vector<Step> &steps, Members members) {
    auto subgraph = std::make_shared<Graph>();
    Node *group = graph.create(kinds::fusionGroup);
    ValueMap inside;
    std::function<void(const Node &)> copyIn = [&](const Node &node) {
      for (Value *input : node.inputs()) {
        if (inside.contains(input))
          continue;
        if (isVirtual(*input->node()) || scalarOf(input)) {
          copyIn(*input->node());
        } else {
          group->addInput(outside(input));
          inside[input] = subgraph->block().addInput(input->type);
          inside[input]->name = input->name;
        }
      }
      subgraph->block().append(subgraph->createClone(node, inside));
    };
    for (size_t member : members) {
      copyIn(*steps[member].node);
      Value *result = steps[member].node->output();
      if (escapes(steps[member], members)) {
        subgraph->block().addOutput(inside[result]);
        rebuilt[result] = group->addOutput(result->type);
        rebuilt[result]->name = result->name;
      }
    }
    group->place = steps[members.back()].node->place;
    group->set("Subgraph", subgraph);
    graph.block().append(group);
  }

  Graph &graph;
  ValueMap rebuilt;
};

} // namespace

void outlineGroups(Graph &graph, const std::vector<Step> &steps,
                   const std::vector<Members> &groups) {
  Outliner(graph).run(steps, groups);
}

} // namespace fusejit
