#include "Support/Fixtures.h"
#include "fusejit/IR/Evaluator.h"
#include "fusejit/IR/Primitives.h"
#include "fusejit/IR/Text.h"
#include "fusejit/IR/Verifier.h"
#include "fusejit/Transforms/Passes.h"

#include <fmt/ranges.h>

#include <random>

namespace fusejit {
namespace {

/// Builds graphs whose values are all 4 x 4, and checks what fusing does to them.
class FuseTest : public testing::Test {
protected:
  std::string add(const std::string &expression, std::string_view sizes = "4, 4") {
    std::string name = fmt::format("%v{}", nodes++);
    body += fmt::format("{} : Float({}) = fj::{}\n", name, sizes, expression);
    return name;
  }
  std::string apply(std::string_view op, const std::string &a, const std::string &b) {
    return add(fmt::format("{}({}, {})", op, a, b));
  }
  std::string transpose(const std::string &a) { return add("view[map=(d1, d0)](" + a + ")"); }

  /// Fuses what was added so far, expects equal results, and returns the number of groups. The
  /// verifier finds a cycle as a use before its definition.
  size_t fuseAndCompare(const std::vector<std::string> &outputs) {
    auto graph = parseGraph(fmt::format("graph(%x : Float(4, 4)):\n{}return ({})",
                                        std::exchange(body, ""), fmt::join(outputs, ", ")));
    Tensor x = Tensor::empty(DType::Float32, {4, 4});
    for (int64_t i = 0; i < x.numel(); ++i)
      x.set(i, Scalar::fromFloat(static_cast<double>(i * 7 % 16 - 8) / 16));
    std::vector<Tensor> expected = evaluate(*graph, {&x, 1});

    Assumptions assumptions;
    PassContext context{Target::named("avx2"), assumptions};
    eliminateDeadCode(*graph, context);
    materializeOutputs(*graph, context);
    fuse(*graph, context);
    verify(*graph);
    std::vector<Tensor> actual = evaluate(*graph, {&x, 1});
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_EQ(test::elements(actual.at(i)), test::elements(expected[i])) << "output " << i;
    for (const Node *node : graph->nodes())
      EXPECT_TRUE(node->is(kinds::fusionGroup) || primitiveOf(*node) == Primitive::View)
          << node->kind() << " is in no group";
    return std::ranges::count(graph->nodes(), std::string(kinds::fusionGroup), &Node::kind);
  }

private:
  std::string body;
  int nodes = 0;
};

TEST_F(FuseTest, CutsALongChainIntoLargeGroups) {
  constexpr size_t length = 20'000;
  std::string last = "%x";
  for (size_t i = 0; i < length; ++i)
    last = apply("add", last, "%x");
  size_t groups = fuseAndCompare({last});
  EXPECT_GT(groups, 1U);
  EXPECT_LT(groups, length / 32);
}

TEST_F(FuseTest, GathersManyReadersOfOneTensor) {
  constexpr size_t width = 2000;
  std::vector<std::string> outputs(width);
  std::string shared = add("exp(%x)");
  std::ranges::generate(outputs, [&] { return apply("mul", shared, "%x"); });
  EXPECT_LT(fuseAndCompare(outputs), width / 32);
}

TEST_F(FuseTest, JoinsTheBranchesOfAWideTree) {
  constexpr size_t leaves = 2048;
  std::vector<std::string> tree(leaves);
  std::ranges::generate(tree, [&] { return add("neg(%x)"); });
  for (size_t next = 0; next + 1 < tree.size(); next += 2)
    tree.push_back(apply("add", tree[next], tree[next + 1]));
  EXPECT_LT(fuseAndCompare({tree.back()}), leaves / 16);
}

// Inlining every rung would double the code each time.
TEST_F(FuseTest, CutsALadderOfTransposes) {
  std::string last = "%x";
  for (int rung = 0; rung < 100; ++rung)
    last = add("tanh(" + apply("sub", transpose(last), last) + ")");
  EXPECT_GT(fuseAndCompare({last}), 1U);
}

// Each tanh is both an operand of the next product and a part of its epilogue.
TEST_F(FuseTest, MakesNoCycleAroundProducts) {
  constexpr size_t layers = 500;
  std::string last = "%x";
  for (size_t layer = 0; layer < layers; ++layer)
    last = add("tanh(" + apply("add", apply("matmul", "%x", last), last) + ")");
  EXPECT_EQ(fuseAndCompare({last}), layers);
}

TEST_F(FuseTest, KeepsTheResultsOfTangledGraphs) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<std::string> values{"%x"};
    auto pick = [&] { return values.rbegin()[random() % std::min<size_t>(values.size(), 12)]; };
    while (values.size() < 80) {
      std::string a = pick();
      std::string b = pick();
      switch (random() % 8) {
      case 0:
        b = transpose(b);
        break;
      case 1:
        b = add(R"(reduce[op="add", dims=(1)]()" + b + ")", "4, 1");
        break;
      case 2:
        b = add(R"(reduce[op="max", dims=(0)]()" + b + ")", "1, 4");
        break;
      case 3:
        b = apply("matmul", pick(), b);
        break;
      case 4:
        b = add(R"(scan[op="add", dim=1]()" + b + ")");
        break;
      }
      // The sine keeps values finite and distinct.
      values.push_back(add("sin(" + apply("add", a, b) + ")"));
    }
    fuseAndCompare({values.back(), values[random() % values.size()], pick()});
  }
}

} // namespace
} // namespace fusejit
