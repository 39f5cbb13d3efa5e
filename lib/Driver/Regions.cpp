#include "Regions.h"

#include "fusejit/IR/Primitives.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace fusejit {
namespace {

/// Later uses tend to come last.
bool isUsedAfter(const Value *value, const Node *last) {
  return std::ranges::any_of(value->uses() | std::views::reverse, [&](const Use &use) {
    const Node *user = use.user;
    while (user->block() != last->block())
      user = user->block()->owner();
    return last->isBefore(user);
  });
}

} // namespace

Region regionOf(const Graph &graph, std::vector<Node *> nodes) {
  Region region{&graph, std::move(nodes)};
  std::unordered_set<const Value *> known;
  std::function<void(const Node *)> visit = [&](const Node *node) {
    for (Value *input : node->inputs())
      if (!input->node()->is(kinds::constant) && known.insert(input).second)
        region.inputs.push_back(input);
    for (const Block *block : node->blocks()) {
      known.insert(block->inputs().begin(), block->inputs().end());
      std::ranges::for_each(block->nodes(), visit);
      visit(block->returnNode());
    }
    known.insert(node->outputs().begin(), node->outputs().end());
  };
  for (const Node *node : region.nodes) {
    visit(node);
    for (Value *output : node->outputs())
      if (!node->is(kinds::constant) && isUsedAfter(output, region.nodes.back()))
        region.outputs.push_back(output);
  }
  return region;
}

std::vector<Value *> lastUsedIn(const Region &region) {
  std::vector<Value *> dying = region.inputs;
  std::erase_if(dying, [&](const Value *value) {
    return value->node()->block() != region.nodes.back()->block() ||
           isUsedAfter(value, region.nodes.back());
  });
  return dying;
}

} // namespace fusejit
