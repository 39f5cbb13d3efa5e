#include "Support/Fixtures.h"
#include "fusejit/IR/Text.h"
#include "fusejit/IR/Verifier.h"

#include <algorithm>

namespace fusejit {
namespace {

using testing::ElementsAre;

class GraphTest : public testing::Test {
protected:
  /// Expects an InternalError that leaves the graph as it was.
  void expectRefused(const std::string &message, const std::function<void()> &edit) const {
    std::string before = print(*graph);
    EXPECT_THAT(edit, testing::ThrowsMessage<InternalError>(testing::HasSubstr(message)));
    EXPECT_EQ(print(*graph), before);
  }

  Node *createUser(Value *input) const {
    Node *node = graph->create("aten::abs", {&input, 1});
    node->addOutput({});
    return node;
  }

  std::unique_ptr<Graph> graph = parseGraph(R"(
    graph(%x : Tensor, %flag : bool):
      %a = aten::neg(%x)
      %b = aten::mul(%a, %a)
      %r = prim::If(%flag)
        block0():
          %inner = aten::exp(%b)
          -> (%inner)
        block1():
          -> (%x)
      return (%r))");
  Block &top = graph->block();
  Value *x = graph->inputs()[0];
  Node *a = top.front();
  Node *b = a->next();
  Node *branch = top.back();
  Node *inner = branch->blocks()[0]->front();
  Graph other;
};

TEST_F(GraphTest, UseListsFollowInputs) {
  b->addInput(x);
  b->setInput(0, x);
  EXPECT_THAT(b->inputs(), ElementsAre(x, a->output(), x));
  ASSERT_EQ(a->output()->uses().size(), 1);
  EXPECT_EQ(a->output()->uses()[0].index, 1);
  b->setInput(1, x);
  EXPECT_FALSE(a->output()->hasUses());
  EXPECT_EQ(x->uses().size(), 5);
  verify(*graph);
}

TEST_F(GraphTest, InputsMustBeUsable) {
  expectRefused("not be null", [&] { a->addInput(nullptr); });
  expectRefused("its own output", [&] { a->addInput(a->output()); });
  expectRefused("in scope", [&] { a->setInput(0, b->output()); });
  expectRefused("in scope", [&] { top.addOutput(inner->output()); });
  expectRefused("in scope", [&] { inner->addInput(branch->output()); });
  expectRefused("its user's graph", [&] { a->addInput(other.block().addInput({})); });
  expectRefused("its user's graph", [&] { other.create("aten::neg", {&x, 1}); });
}

TEST_F(GraphTest, IndicesMustExist) {
  expectRefused("no input 1", [&] { a->input(1); });
  expectRefused("no input 1", [&] { a->setInput(1, x); });
  expectRefused("no output 1", [&] { a->output(1); });
  expectRefused("2 outputs", [&] { top.paramNode()->output(); });
}

TEST_F(GraphTest, ReplacesAllUses) {
  a->output()->replaceAllUsesWith(x);
  EXPECT_THAT(b->inputs(), ElementsAre(x, x));
  EXPECT_FALSE(a->output()->hasUses());
  x->replaceAllUsesWith(x);
  verify(*graph);
}

TEST_F(GraphTest, ReplacementMustReachEveryUse) {
  expectRefused("in scope", [&] { x->replaceAllUsesWith(b->output()); });
  expectRefused("its own output", [&] { a->output()->replaceAllUsesWith(b->output()); });
  expectRefused("not be null", [&] { x->replaceAllUsesWith(nullptr); });
}

TEST_F(GraphTest, ErasesOnlyUnusedOutputs) {
  expectRefused("unused", [&] { a->eraseOutput(0); });
  a->addOutput({});
  Value *last = a->addOutput({});
  a->eraseOutput(1);
  EXPECT_EQ(last->index(), 1);
}

TEST_F(GraphTest, InsertsAtTheEnds) {
  Node *first = createUser(x)->insertAfter(top.paramNode());
  Node *last = top.append(createUser(x));
  EXPECT_THAT(graph->nodes(), ElementsAre(first, a, b, branch, last));
  EXPECT_TRUE(top.paramNode()->isBefore(first));
  EXPECT_TRUE(last->isBefore(top.returnNode()));
}

TEST_F(GraphTest, InsertionChecksItsPosition) {
  Node *node = createUser(b->output());
  expectRefused("after its inputs", [&] { node->insertBefore(b); });
  expectRefused("before a Param", [&] { node->insertBefore(top.paramNode()); });
  expectRefused("after a Return", [&] { node->insertAfter(top.returnNode()); });
  expectRefused("in a block", [&] { node->insertAfter(createUser(x)); });
  expectRefused("node's graph", [&] { other.block().append(node); });
  expectRefused("must be detached", [&] { a->insertAfter(b); });
  EXPECT_EQ(node->block(), nullptr);
}

TEST_F(GraphTest, InsertionChecksWhatWasWiredWhileDetached) {
  Node *holder = graph->create("prim::Closure");
  holder->addBlock()->append(createUser(b->output()));
  expectRefused("after its inputs", [&] { holder->insertBefore(b); });
  EXPECT_EQ(holder->insertAfter(b)->previous(), b);

  Node *late = createUser(x);
  a->output()->replaceAllUsesWith(late->output());
  expectRefused("before its users", [&] { late->insertAfter(b); });
  late->insertBefore(b);
  verify(*graph);
}

TEST_F(GraphTest, MovesBetweenBlocks) {
  b->moveBefore(inner);
  EXPECT_THAT(branch->blocks()[0]->nodes(), ElementsAre(b, inner));
  inner->moveAfter(b);
  b->moveAfter(a);
  EXPECT_THAT(graph->nodes(), ElementsAre(a, b, branch));
  verify(*graph);
}

TEST_F(GraphTest, MovesKeepDefinitionsBeforeUses) {
  expectRefused("before its users", [&] { a->moveAfter(b); });
  expectRefused("after its inputs", [&] { b->moveBefore(a); });
  expectRefused("after its inputs", [&] { branch->moveBefore(b); });
  expectRefused("before its users", [&] { b->moveBefore(branch->blocks()[1]->returnNode()); });
  expectRefused("itself", [&] { branch->moveBefore(inner); });
  expectRefused("itself", [&] { a->moveAfter(a); });
  expectRefused("cannot move", [&] { top.returnNode()->moveBefore(a); });
  verify(*graph);
  expectRefused("in a block", [&] { createUser(x)->moveAfter(a); });
}

TEST_F(GraphTest, DestroyReleasesNestedUses) {
  expectRefused("still uses", [&] { b->destroy(); });
  expectRefused("cannot be destroyed", [&] { top.returnNode()->destroy(); });
  branch->output()->replaceAllUsesWith(x);
  branch->destroy();
  EXPECT_FALSE(b->output()->hasUses());
  EXPECT_THAT(graph->nodes(), ElementsAre(a, b));
  verify(*graph);
}

TEST_F(GraphTest, OrderSurvivesCrowdedInsertions) {
  Node *latest = a;
  for (int count = 0; count < 20'000; ++count)
    latest =
        count % 3 == 0 ? createUser(x)->insertAfter(latest) : createUser(x)->insertBefore(latest);
  EXPECT_TRUE(std::ranges::is_sorted(graph->nodes(), &Node::isBefore));
  verify(*graph);
  expectRefused("one block", [&] { a->isBefore(inner); });
}

TEST_F(GraphTest, ClonesAreIndependent) {
  a->set("Subgraph", std::shared_ptr<Graph>(graph->clone()));
  std::unique_ptr<Graph> copy = graph->clone();
  EXPECT_EQ(print(*copy), print(*graph));
  EXPECT_NE(&copy->block().front()->subgraph(), &a->subgraph());
  EXPECT_EQ(copy->block().front()->place, a->place);
  verify(*copy);
}

TEST_F(GraphTest, CloneMapsCapturedValues) {
  ValueMap map{{b->output(), a->output()}};
  Node *copy = top.append(graph->createClone(*branch, map));
  EXPECT_EQ(copy->blocks()[0]->front()->input(0), a->output());
  EXPECT_EQ(map.at(branch->output()), copy->output());
}

TEST_F(GraphTest, FailedCloneLeavesNoUses) {
  Value *flag = other.block().addInput({});
  ValueMap map{{branch->input(0), flag}};
  expectRefused("its user's graph", [&] { other.createClone(*branch, map); });
  EXPECT_FALSE(flag->hasUses());
}

TEST_F(GraphTest, AttributesHaveKinds) {
  a->set("dim", Datum(int64_t{2}));
  EXPECT_EQ(a->integer("dim"), 2);
  expectRefused("another kind", [&] { a->string("dim"); });
  expectRefused("another kind", [&] { a->indices("dim"); });
  expectRefused("no attribute 'Subgraph'", [&] { a->subgraph(); });
  expectRefused("another graph", [&] { a->set("Subgraph", std::shared_ptr<Graph>()); });
}

TEST_F(GraphTest, TensorPropertiesNeedAType) {
  expectRefused("no dtype", [&] { x->dtype(); });
  expectRefused("no sizes", [&] { x->rank(); });
  x->type = Type::tensor(DType::Float32, {2, 3});
  EXPECT_EQ(x->strides(), (Indices{3, 1}));
}

TEST_F(GraphTest, FindsConstants) {
  Node *constant = graph->createConstant(None{});
  EXPECT_TRUE(constantOf(constant->output())->is<None>());
  constant->set("value", MissingTensor{});
  EXPECT_EQ(constantOf(constant->output()), nullptr);
  EXPECT_EQ(constantOf(x), nullptr);
}

TEST_F(GraphTest, WalksInProgramOrder) {
  std::vector<Node *> visited;
  walk(top, [&](Node *node) { visited.push_back(node); });
  EXPECT_THAT(visited, ElementsAre(a, b, branch, inner));
}

TEST_F(GraphTest, LongChainsNeedNoStack) {
  constexpr size_t length = 100'000;
  Value *value = x;
  for (size_t count = 0; count < length; ++count)
    value = top.append(createUser(value))->output();
  std::unique_ptr<Graph> copy = parseGraph(print(*graph->clone()));
  verify(*copy);
  EXPECT_EQ(copy->nodes().size(), length + 3);
}

} // namespace
} // namespace fusejit
