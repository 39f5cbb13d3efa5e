#include "fusejit/Transforms/AliasAnalysis.h"

#include "fusejit/IR/Text.h"

#include <gtest/gtest.h>

namespace fusejit {
namespace {

class AliasAnalysisTest : public ::testing::Test {
protected:
  void analyze(std::string_view body) {
    graph = parseGraph("graph(%x : Tensor, %n : int, %flag : bool):\n"
                       "  %w : Float(2) = prim::Constant[value=<Tensor>]()\n" +
                       std::string(body) + "\n  return (%x)\n");
    aliases.emplace(*graph);
  }

  bool isWritten(std::string_view name) const {
    const Value *found = name == "x" ? graph->inputs()[0] : nullptr;
    walk(graph->block(), [&](const Node *node) {
      for (const Value *output : node->outputs())
        found = output->name == name ? output : found;
    });
    EXPECT_NE(found, nullptr) << name;
    return aliases->isWritten(found);
  }

  std::unique_ptr<Graph> graph;
  std::optional<AliasAnalysis> aliases;
};

TEST_F(AliasAnalysisTest, AWriteThroughAViewReachesItsBaseButNotItsOperands) {
  analyze(R"(%sum = aten::add(%x, %w)
             %row = aten::select(%sum, %n, %n)
             %same = aten::mul_(%row, %w))");
  EXPECT_TRUE(isWritten("sum"));
  EXPECT_FALSE(isWritten("x"));
  EXPECT_FALSE(isWritten("w"));
}

TEST_F(AliasAnalysisTest, AWriteReachesWhatAContainerHolds) {
  analyze(R"(%list = prim::ListConstruct(%w)
             %item = aten::__getitem__(%list, %n)
             %same = aten::relu_(%item))");
  EXPECT_TRUE(isWritten("w"));
  EXPECT_FALSE(isWritten("x"));
}

TEST_F(AliasAnalysisTest, AppendingWritesTheListAndNotItsTensors) {
  analyze(R"(%list = prim::ListConstruct()
             %same = aten::append(%list, %w))");
  EXPECT_TRUE(isWritten("list"));
  EXPECT_FALSE(isWritten("w"));
}

TEST_F(AliasAnalysisTest, AWriteReachesEitherSideOfABranch) {
  analyze(R"(%either = prim::If(%flag)
               block0():
                 -> (%x)
               block1():
                 -> (%w)
             %same = aten::relu_(%either))");
  EXPECT_TRUE(isWritten("x"));
  EXPECT_TRUE(isWritten("w"));
}

TEST_F(AliasAnalysisTest, AWriteReachesWhatAnEarlierTripCarried) {
  analyze(R"(%none : NoneType = prim::Constant()
             %last = prim::Loop(%n, %flag, %none)
               block0(%i : int, %carried):
                 %same = aten::relu_(%carried)
                 -> (%flag, %w))");
  EXPECT_TRUE(isWritten("w"));
}

TEST_F(AliasAnalysisTest, AHostOpMayWriteWhatItIsGiven) {
  analyze("%y = my::op(%w, %n)");
  EXPECT_TRUE(isWritten("w"));
  EXPECT_FALSE(isWritten("x"));
}

} // namespace
} // namespace fusejit
