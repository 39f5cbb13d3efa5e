#include "fusejit/IR/Verifier.h"

#include "fusejit/IR/Primitives.h"
#include "fusejit/Support/Check.h"

#include <unordered_set>

namespace fusejit {
namespace {

void requireCount(size_t actual, size_t expected, std::string_view what) {
  if (actual != expected)
    internalError("the number of {} is {}, not {}", what, actual, expected);
}

void requireCondition(const Value *value) {
  using enum Type::Kind;
  Type::Kind kind = value->type.kind;
  // Once specialised, a scalar that is known only at run time may be a tensor or a symbol.
  if (kind != Bool && kind != Any && kind != Tensor && kind != Int)
    internalError("a condition has type {}", value->type.str());
}

void verifyConstant(const Node &node) {
  requireCount(node.inputs().size(), 0, "inputs");
  requireCount(node.outputs().size(), 1, "outputs");
  const Type &type = node.output()->type;
  if (type.kind == Type::Kind::Function && node.has("name"))
    return;
  require(node.has("value"), "a constant needs a value");
  if (std::holds_alternative<MissingTensor>(node.attributes().at("value")))
    return;
  Type actual = Type::of(node.datum("value"));
  using enum Type::Kind;
  bool isExact = type.kind != Any && type.kind != Number && type.kind != Optional &&
                 type.kind != Union && type.kind != Class;
  if ((isExact && actual.kind != (type.kind == Device ? String : type.kind)) ||
      (type.isComplete() && (type.dtype != actual.dtype || type.sizes != actual.sizes)))
    internalError("a value of type {} is declared as {}", actual.str(), type.str());
}

/// An attribute's access or a method's call, whose first input is the object.
void verifyMember(const Node &node) {
  require(node.has("name") && node.datum("name").is<std::string>(), "a member needs a name");
  require(!node.inputs().empty(), "a member needs an object");
  if (node.is("prim::GetAttr"))
    requireCount(node.outputs().size(), 1, "outputs");
}

void verifyIf(const Node &node) {
  requireCount(node.inputs().size(), 1, "inputs");
  requireCondition(node.input(0));
  requireCount(node.blocks().size(), 2, "blocks");
  for (const Block *branch : node.blocks()) {
    requireCount(branch->inputs().size(), 0, "a branch's inputs");
    requireCount(branch->outputs().size(), node.outputs().size(), "a branch's outputs");
  }
}

void verifyLoop(const Node &node) {
  size_t carried = node.outputs().size();
  requireCount(node.inputs().size(), carried + 2, "inputs");
  requireCount(node.blocks().size(), 1, "blocks");
  const Block &body = *node.blocks().front();
  requireCount(body.inputs().size(), carried + 1, "the body's inputs");
  requireCount(body.outputs().size(), carried + 1, "the body's outputs");
  requireCondition(node.input(1));
  requireCondition(body.outputs().front());
}

void requireSameTypes(const std::vector<Value *> &outer, const std::vector<Value *> &inner,
                      std::string_view what) {
  requireCount(inner.size(), outer.size(), fmt::format("the subgraph's {}s", what));
  for (size_t index = 0; index < outer.size(); ++index)
    if (outer[index]->type != inner[index]->type)
      internalError("{} {} has type {}, but {} in the subgraph", what, index,
                    outer[index]->type.str(), inner[index]->type.str());
}

void verifyFusionGroup(const Node &node) {
  requireSameTypes(node.inputs(), node.subgraph().inputs(), "input");
  requireSameTypes(node.outputs(), node.subgraph().outputs(), "output");
}

void verifyOutput(const Node &node, size_t index) {
  const Value *value = node.output(index);
  require(value->node() == &node && value->index() == index, "an output must know its node");
  for (const Use &use : value->uses()) {
    require(use.user->input(use.index) == value, "a use list must match the inputs");
    if (!value->isInScopeAt(use.user))
      internalError("output {} is used by a {} that is detached or out of its scope", index,
                    use.user->kind());
  }
  const Type &type = value->type;
  require(!type.strides || (type.sizes && type.sizes->size() == type.strides->size()),
          "a type needs one stride for each size");
}

std::string describe(const Node &node) {
  std::string text = node.place.empty() ? node.kind() : node.place + " (" + node.kind() + ')';
  if (!node.outputs().empty() && !node.output(0)->name.empty())
    text += " defining %" + node.output(0)->name;
  return text;
}

class Verifier {
public:
  void verifyBlock(const Block &block) {
    verifyNode(*block.paramNode());
    const Node *previous = block.paramNode();
    for (const Node *node = block.front(); node; node = node->next()) {
      require(node->block() == &block && previous->isBefore(node), "a block is out of order");
      require(!node->is("prim::Param") && !node->is("prim::Return"),
              "Param and Return nodes belong at a block's ends");
      verifyNode(*node);
      previous = node;
    }
    verifyNode(*block.returnNode());
  }

private:
  void verifyNode(const Node &node) {
    withPlace(describe(node), [&] {
      verifyValues(node);
      verifyKind(node);
      for (const auto &[name, attribute] : node.attributes()) {
        if (const auto *subgraph = std::get_if<std::shared_ptr<Graph>>(&attribute)) {
          require(subgraphs.insert(subgraph->get()).second, "a subgraph must belong to one node");
          verifyBlock((*subgraph)->block());
        }
      }
    });
    for (const Block *block : node.blocks())
      verifyBlock(*block);
  }

  static void verifyValues(const Node &node) {
    for (size_t index = 0; index < node.inputs().size(); ++index)
      if (!node.input(index)->isInScopeAt(&node))
        internalError("input {} is not in scope", index);
    for (size_t index = 0; index < node.outputs().size(); ++index)
      verifyOutput(node, index);
  }

  static void verifyKind(const Node &node) {
    if (node.is("prim::Constant"))
      verifyConstant(node);
    else if (node.is("prim::GetAttr") || node.is("prim::SetAttr") || node.is("prim::CallMethod"))
      verifyMember(node);
    else if (node.is("prim::If"))
      verifyIf(node);
    else if (node.is("prim::Loop"))
      verifyLoop(node);
    else if (node.is("prim::FusionGroup"))
      verifyFusionGroup(node);
    else if (node.kind().starts_with("fj::"))
      verifyPrimitive(node);
  }

  std::unordered_set<const Graph *> subgraphs;
};

} // namespace

void verify(const Graph &graph) { Verifier().verifyBlock(graph.block()); }

std::optional<std::string> findFault(const Graph &graph) {
  try {
    verify(graph);
    return std::nullopt;
  } catch (const Error &error) {
    constexpr std::string_view blame = "internal error: ";
    std::string fault = error.what();
    size_t position = fault.find(blame);
    return position == std::string::npos ? fault : fault.erase(position, blame.size());
  }
}

} // namespace fusejit
