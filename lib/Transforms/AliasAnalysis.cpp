#include "fusejit/Transforms/AliasAnalysis.h"

#include "fusejit/Ops/Nodes.h"

#include <algorithm>

namespace fusejit {
namespace {

using Kind = Type::Kind;

Kind coarse(const Type &type) {
  switch (type.kind) {
  case Kind::Tensor:
    return Kind::Tensor;
  case Kind::List:
  case Kind::Tuple:
  case Kind::Dict:
  case Kind::Class:
    return Kind::List;
  case Kind::None:
  case Kind::Bool:
  case Kind::Int:
  case Kind::Float:
  case Kind::Number:
  case Kind::String:
  case Kind::Device:
    return Kind::Int;
  default:
    return Kind::Any;
  }
}

bool isWritingHostOp(const Node &node) {
  return !node.kind().starts_with("aten::") && !node.kind().starts_with("prim::") &&
         !node.has("only_reads") && !OpRegistry::builtin().knows(node.kind());
}

} // namespace

AliasAnalysis::AliasAnalysis(std::span<const Graph *const> graphs) {
  for (const Graph *graph : graphs) {
    std::optional<size_t> given;
    for (const Value *input : graph->inputs())
      if (size_t entry = add(input);
          entries[entry].kind != Kind::Int && input->type.kind != Kind::Class)
        unite(*(given = given.value_or(entry)), entry);
    visit(graph->block());
  }
}

size_t AliasAnalysis::add(const Value *value, Kind inferred) {
  Kind declared = coarse(value->type);
  entries.push_back({entries.size(), declared == Kind::Any ? inferred : declared});
  return numbers[value] = entries.size() - 1;
}

size_t AliasAnalysis::find(size_t entry) const {
  while (entries[entry].parent != entry)
    entry = entries[entry].parent = entries[entries[entry].parent].parent;
  return entry;
}

void AliasAnalysis::unite(size_t a, size_t b) {
  if (entries[a].kind == Kind::Int || entries[b].kind == Kind::Int)
    return;
  Entry &kept = entries[find(a)];
  Entry &merged = entries[find(b)];
  merged.parent = kept.parent;
  kept.elementsWritten |= merged.elementsWritten;
  kept.itemsWritten |= merged.itemsWritten;
  kept.writtenAtAnyTime |= merged.writtenAtAnyTime;
}

void AliasAnalysis::write(const Node &node, const Value *value, Kind kind) {
  if (kindOf(value) == Kind::Int)
    return;
  Entry &set = entries[find(numbers.at(value))];
  set.elementsWritten |= kind != Kind::List;
  set.itemsWritten |= kind != Kind::Tensor;
  set.writtenAtAnyTime |= deferredDepth > 0;
  writes.emplace(&node, std::pair(numbers.at(value), kind));
}

void AliasAnalysis::visit(const Block &block) {
  for (const Node *node = block.front(); node; node = node->next()) {
    if (!node->blocks().empty() || node->has("Subgraph")) {
      visitControlFlow(*node);
    } else if (node->is("prim::GetAttr") || node->is("prim::SetAttr")) {
      auto [named, isNew] = attributes.emplace(node->string("name"), entries.size());
      if (isNew)
        entries.push_back({entries.size(), Kind::Any});
      unite(named->second,
            node->is("prim::GetAttr") ? add(node->output()) : numbers.at(node->input(1)));
      if (node->is("prim::SetAttr"))
        write(*node, node->input(0), Kind::List);
    } else {
      visitOp(*node);
    }
  }
}

void AliasAnalysis::visitControlFlow(const Node &node) {
  bool loops = node.is("prim::Loop");
  bool deferred = !loops && !node.is("prim::If");
  std::vector<const Block *> blocks(node.blocks().begin(), node.blocks().end());
  if (node.has("Subgraph"))
    blocks.push_back(&node.subgraph().block());
  deferredDepth += deferred;
  for (const Block *block : blocks) {
    // A loop's body takes the counter, where the loop takes the most trips and the condition.
    for (const Value *input : block->inputs()) {
      size_t position = input->index() + loops;
      if ((loops && input->index() == 0) || position >= node.inputs().size()) {
        add(input, loops ? Kind::Int : Kind::Any);
        continue;
      }
      // What starts as None may be anything in a later trip.
      const Value *given = node.input(position);
      bool keepsKind = !loops || kindOf(given) != Kind::Int ||
                       (given->type.kind != Kind::None && given->type.kind != Kind::Any);
      unite(add(input, keepsKind ? kindOf(given) : Kind::Any), numbers.at(given));
    }
    visit(*block);
  }
  deferredDepth -= deferred;
  for (const Value *output : node.outputs()) {
    std::vector<const Value *> sources;
    for (const Block *block : blocks)
      if (output->index() + loops < block->outputs().size())
        sources.push_back(block->outputs()[output->index() + loops]);
    if (loops)
      sources.push_back(blocks[0]->inputs()[output->index() + 1]);
    auto agrees = [&](const Value *source) { return kindOf(source) == kindOf(sources[0]); };
    add(output, !deferred && std::ranges::all_of(sources, agrees) ? kindOf(sources[0]) : Kind::Any);
    for (const Value *source : sources)
      unite(output, source);
  }
}

static bool isListOfSeveral(const Value *value) {
  return value->node()->is("prim::ListConstruct") && value->node()->inputs().size() > 1 &&
         value->uses().size() == 1 && value->node()->input(0)->type.kind == Type::Kind::Tensor;
}

void AliasAnalysis::visitOp(const Node &node) {
  using Effects = OpRegistry::Effects;
  Effects effects{.aliases = Effects::Aliases::All};
  if (OpRegistry::builtin().knows(node.kind())) {
    std::vector<Kind> given;
    for (const Value *input :
         std::span(node.inputs()).first(node.inputs().size() - keywordsOf(node).size()))
      given.push_back(kindOf(input));
    effects = OpRegistry::builtin().effectsOf(node.kind(), given);
    if (effects.viewsLoneOperand && std::ranges::none_of(node.inputs(), isListOfSeveral))
      effects.aliases = Effects::Aliases::All;
  } else if (node.is("prim::isinstance")) {
    effects.result = Kind::Int;
  }
  std::span related = std::span(node.inputs())
                          .first(effects.aliases == Effects::Aliases::None ? 0
                                 : effects.aliases == Effects::Aliases::First
                                     ? std::min<size_t>(1, node.inputs().size())
                                     : node.inputs().size());
  for (const Value *output : node.outputs()) {
    Kind inferred = node.outputs().size() == 1 ? effects.result : Kind::Any;
    size_t entry = add(output, inferred);
    // In text IR, a value without a type reads as a Tensor, whatever it is.
    if (output->type == Type{Kind::Tensor} && !node.is(kinds::constant))
      entries[entry].kind = inferred;
    for (const Value *input : related)
      unite(output, input);
  }
  if (effects.writes && !node.inputs().empty()) {
    write(node, node.input(0), *effects.writes);
    for (const Value *input : related)
      unite(node.input(0), input);
  }
  // A host op may use what it was given, at any later time.
  ++deferredDepth;
  for (const Value *input : isWritingHostOp(node) ? related : related.first(0))
    write(node, input, Kind::Any);
  --deferredDepth;
}

std::optional<size_t> AliasAnalysis::setOf(const Value *value) const {
  if (!numbers.contains(value) || kindOf(value) == Kind::Int)
    return std::nullopt;
  return find(numbers.at(value));
}

/// Not for a tensor, nor for a new list that is only ever read.
bool AliasAnalysis::hasWritableItems(const Value *value) const {
  const Node &maker = *value->node();
  bool isNew = maker.is("prim::ListConstruct") || maker.is("aten::unbind") ||
               maker.is("aten::chunk") || maker.kind().starts_with("aten::split");
  auto onlyReads = [&](const Use &use) {
    const Node &user = *use.user;
    bool picks = use.index == 0 && (user.is("aten::len") || user.is("aten::__getitem__") ||
                                    user.kind().ends_with("Unpack"));
    return picks || (user.kind().starts_with("aten::") && user.outputs().size() == 1 &&
                     isTensor(user.output()) && !writes.contains(&user));
  };
  return !isTensor(value) && !(isNew && std::ranges::all_of(value->uses(), onlyReads));
}

std::vector<size_t> AliasAnalysis::locationsOf(const Value *value) const {
  auto set = setOf(value);
  if (!set)
    return {};
  return hasWritableItems(value) ? std::vector{2 * *set, 2 * *set + 1} : std::vector{2 * *set};
}

bool AliasAnalysis::isWritten(const Value *value) const {
  auto set = setOf(value);
  return set &&
         (entries[*set].elementsWritten || (entries[*set].itemsWritten && hasWritableItems(value)));
}

bool AliasAnalysis::isWrittenAtAnyTime(const Value *value) const {
  return isWritten(value) && entries[*setOf(value)].writtenAtAnyTime;
}

std::set<size_t> AliasAnalysis::writtenBy(const Node &node) const {
  std::set<size_t> locations;
  auto collect = [&](const Node *writer) {
    for (auto [first, last] = writes.equal_range(writer); first != last; ++first) {
      auto [entry, kind] = first->second;
      if (kind != Kind::List)
        locations.insert(2 * find(entry));
      if (kind != Kind::Tensor)
        locations.insert(2 * find(entry) + 1);
    }
  };
  collect(&node);
  for (const Block *block : node.blocks())
    walk(*block, collect);
  return locations;
}

bool AliasAnalysis::writesAnyTensor() const {
  return std::ranges::any_of(entries, &Entry::elementsWritten);
}

bool AliasAnalysis::isTensor(const Value *value) const {
  return numbers.contains(value) && kindOf(value) == Kind::Tensor;
}

} // namespace fusejit
