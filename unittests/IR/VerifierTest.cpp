#include "fusejit/IR/Verifier.h"

#include "Support/Fixtures.h"
#include "fusejit/IR/Text.h"

namespace fusejit {
namespace {

using testing::HasSubstr;

std::unique_ptr<Graph> graphOf(const std::string &nodes, const std::string &subgraphs = "") {
  return parseGraph("graph(%x : Float(2), %n : int, %c : bool, %s : str):\n" + nodes +
                    "\nreturn ()\n" + subgraphs);
}

std::string faultOf(const Graph &graph) { return findFault(graph).value_or("valid"); }

TEST(VerifierTest, RaisesInternalErrorsWithAPlace) {
  auto graph = graphOf("%k : int = prim::Constant[value=2.5]()");
  EXPECT_THROW(verify(*graph), InternalError);
  EXPECT_EQ(faultOf(*graph),
            "line 2 (prim::Constant) defining %k: a value of type float is declared as int");
}

TEST(VerifierTest, ChecksEachKindOfNode) {
  const std::pair<const char *, const char *> cases[] = {
      {"%k : int = prim::Constant[value=1](%n)", "number of inputs is 1, not 0"},
      {"%k : int = prim::Constant[other=1]()", "needs a value"},
      {"%k : Float(2) = prim::Constant[value={1}]()", "declared as Float(2)"},
      {"%k : int? = prim::Constant()", "valid"},
      {"%k : Function = prim::Constant[name=\"f\"]()", "valid"},
      {"%k = prim::GetAttr(%x)", "needs a name"},
      {"%k = prim::CallMethod[name=\"f\"]()", "needs an object"},
      {"= prim::Return()", "at a block's ends"},
      {"= prim::If(%c) block0(): -> ()", "number of blocks is 1, not 2"},
      {"= prim::If(%s) block0(): -> () block1(): -> ()", "a condition has type str"},
      {"= prim::If(%c) block0(%i): -> () block1(): -> ()", "a branch's inputs"},
      {"%y = prim::If(%c) block0(): -> (%x) block1(): -> ()", "a branch's outputs"},
      {"%y = prim::Loop(%n, %c, %x) block0(%i, %v): -> (%c, %v)", "valid"},
      {"%y = prim::Loop(%n, %c) block0(%i, %v): -> (%c, %v)", "number of inputs is 2, not 3"},
      {"%y = prim::Loop(%n, %c, %x) block0(%i): -> (%c, %x)", "the body's inputs"},
      {"%y = prim::Loop(%n, %c, %x) block0(%i, %v): -> (%c)", "the body's outputs"},
      {"= prim::Loop(%n, %c) block0(%i): -> (%s)", "a condition has type str"},
      {"= prim::FusionGroup()", "no attribute 'Subgraph'"},
      {"%y : Float(2) = fj::add(%x, %x)", "valid"},
      {"%y : Float(3) = fj::add(%x, %x)", "(fj::add) defining %y: "}};
  for (const auto &[nodes, fault] : cases)
    EXPECT_THAT(faultOf(*graphOf(nodes)), HasSubstr(fault)) << nodes;
}

TEST(VerifierTest, GroupsMatchTheirSubgraphs) {
  auto fault = [](const std::string &subgraph) {
    return faultOf(*graphOf("%y : Float(2) = prim::FusionGroup_0(%x)",
                            "with prim::FusionGroup_0 = " + subgraph));
  };
  EXPECT_EQ(fault("graph(%a : Float(2)): return (%a)"), "valid");
  EXPECT_THAT(fault("graph(%a : Float(3)): return (%a)"), HasSubstr("input 0 has type Float(2)"));
  EXPECT_THAT(fault("graph(%a : Float(2)): return ()"), HasSubstr("the subgraph's outputs"));
  EXPECT_THAT(fault("graph(%a : Float(2)): = prim::If(%a) return (%a)"), HasSubstr("blocks"));
}

TEST(VerifierTest, FindsDetachedNodes) {
  auto graph = graphOf("%y = aten::neg(%x)");
  Node *user = graph->create("aten::abs", graph->block().front()->outputs());
  EXPECT_THAT(faultOf(*graph), HasSubstr("used by a aten::abs that is detached"));
  user->destroy();
  graph->block().addOutput(graph->createConstant(true)->output());
  EXPECT_THAT(faultOf(*graph), HasSubstr("input 0 is not in scope"));
}

TEST(VerifierTest, FindsSharedSubgraphs) {
  auto graph = graphOf("= prim::fork()\n= prim::fork()");
  auto shared = std::make_shared<Graph>();
  for (Node *node : graph->nodes())
    node->set("Subgraph", shared);
  EXPECT_THAT(faultOf(*graph), HasSubstr("belong to one node"));
}

TEST(VerifierTest, FindsStridesWithoutSizes) {
  auto graph = graphOf("");
  graph->inputs()[0]->type.strides = Indices{1, 1};
  EXPECT_THAT(faultOf(*graph), HasSubstr("one stride for each size"));
}

} // namespace
} // namespace fusejit
