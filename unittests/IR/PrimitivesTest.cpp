#include "fusejit/IR/Primitives.h"

#include "Support/Fixtures.h"
#include "fusejit/IR/Evaluator.h"
#include "fusejit/IR/Text.h"

namespace fusejit {
namespace {

using test::elements;
using test::failsWith;
using test::iota;
using testing::ElementsAre;

/// A graph that returns `%y : definition`.
std::unique_ptr<Graph> graphOf(const std::string &definition, const std::string &subgraphs = "") {
  return parseGraph("graph(%x : Float(2, 3), %row : Float(3), %w : Float(3, 2), %i : Long(2), "
                    "%panels : Float(2, 3, 2), %empty : Float(2, 0), %unknown : Tensor):\n%y : " +
                    definition + "\nreturn (%y)\n" + subgraphs);
}

/// Each input counts up from zero, and s0 is 2.
std::vector<double> resultOf(const std::string &definition, const std::string &subgraphs = "") {
  auto graph = graphOf(definition, subgraphs);
  if (subgraphs.empty())
    verifyPrimitive(*graph->block().front());
  std::vector<Tensor> inputs;
  for (const Value *input : graph->inputs())
    inputs.push_back(input->type.isComplete() ? iota(input->dtype(), evaluate(input->sizes(), {}))
                                              : Tensor());
  return elements(evaluate(*graph, inputs, std::array<int64_t, 1>{2})[0]);
}

TEST(EvaluatorTest, MapsBroadcast) {
  EXPECT_THAT(resultOf("Float(2, 3) = fj::sub(%x, %row)"), ElementsAre(0, 0, 0, 3, 3, 3));
  EXPECT_THAT(resultOf("Bool(2, 3) = fj::eq(%row, %x)"), ElementsAre(1, 1, 1, 0, 0, 0));
  EXPECT_THAT(resultOf("Float(2, 0) = fj::neg(%empty)"), ElementsAre());
}

TEST(EvaluatorTest, IndexMapsUseCoordinatesSymbolsAndGatheredIndices) {
  EXPECT_THAT(resultOf("Long(s0, 2) = fj::index[value=(d0*10 + d1 - s0)]()"),
              ElementsAre(-2, -1, 8, 9));
  EXPECT_THAT(resultOf("Float(3, 2) = fj::view[map=(d1, d0)](%x)"), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(resultOf("Float() = fj::view[map=(1, s0)](%x)"), ElementsAre(5));
  EXPECT_THAT(resultOf("Float(2, 2) = fj::gather[map=(d0, 2 - g0)](%x, %i)"),
              ElementsAre(2, 1, 5, 4));
  EXPECT_THAT(resultOf("Float(2, 6) = fj::concat[dim=1](%x, %x)"),
              ElementsAre(0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5));
}

TEST(EvaluatorTest, ReductionsStartFromTheirIdentity) {
  EXPECT_THAT(resultOf(R"(Float(1, 3) = fj::reduce[op="max", dims=(0)](%x))"),
              ElementsAre(3, 4, 5));
  EXPECT_THAT(resultOf(R"(Float(1, 3, 1) = fj::reduce[op="add", dims=(0, 2)](%panels))"),
              ElementsAre(14, 22, 30));
  EXPECT_THAT(resultOf(R"(Float(2, 1) = fj::reduce[op="mul", dims=(1)](%empty))"),
              ElementsAre(1, 1));
  EXPECT_THAT(resultOf(R"(Float(2, 3) = fj::scan[op="add", dim=1](%x))"),
              ElementsAre(0, 1, 3, 3, 7, 12));
}

TEST(EvaluatorTest, MatmulsBroadcastBatchesAndReadPanels) {
  EXPECT_THAT(resultOf("Float(2, 2) = fj::matmul(%x, %w)"), ElementsAre(10, 13, 28, 40));
  EXPECT_THAT(resultOf("Float(2, 2, 2) = fj::matmul(%x, %panels)"),
              ElementsAre(10, 13, 28, 40, 28, 31, 100, 112));
  EXPECT_THAT(resultOf("Float(2, 3) = fj::matmul[panel=2](%x, %panels)"),
              ElementsAre(10, 13, 28, 28, 40, 100));
}

TEST(EvaluatorTest, EntersGroups) {
  EXPECT_THAT(resultOf("Float(3) = prim::FusionGroup_0(%row)", R"(
    with prim::FusionGroup_0 = graph(%a : Float(3)):
      %two : Float() = prim::Constant[value={2}]()
      %b : Float(3) = fj::mul(%a, %two)
      return (%b))"),
              ElementsAre(0, 2, 4));
}

TEST(EvaluatorTest, FollowsAnOperandsStrides) {
  auto graph = graphOf("Float(3) = fj::copy(%row)");
  Tensor backwards = test::restride(iota(DType::Float32, {5}), {3}, {-2}, 4);
  EXPECT_THAT(elements(evaluate(*graph->block().front(), {&backwards, 1})), ElementsAre(4, 2, 0));
}

TEST(EvaluatorTest, RefusesToReadOutsideAnOperand) {
  EXPECT_THAT([] { resultOf("Float(3) = fj::view[map=(d0 + 1)](%row)"); },
              failsWith("reads outside its operand"));
}

TEST(PrimitivesTest, VerifierNamesEachFault) {
  const std::pair<const char *, const char *> cases[] = {
      {"Float(3) = fj::relu(%row)", "no such primitive"},
      {"Float(3) = fj::neg(%unknown)", "complete type"},
      {"Float(3) = fj::add(%row)", "number of operands"},
      {"Long(2) = fj::exp(%i)", "dtype that it does not take"},
      {"Float(3) = fj::select(%row, %row, %row)", "different dtypes"},
      {"Float(2, 3) = fj::add(%x, %w)", "do not broadcast"},
      {"Float(2, 3) = fj::neg(%row)", "result sizes"},
      {"Float(3) = fj::lt(%row, %row)", "result dtype"},
      {"Long(3) = fj::bitcast(%row)", "result dtype"},
      {"Int(3) = fj::index[value=(d0)]()", "gives int64"},
      {"Long(3) = fj::index[value=(d1)]()", "unbound variable"},
      {"Float(3) = fj::view[map=(d0)](%x)", "wrong rank"},
      {"Float(3) = fj::view[map=(g0)](%row)", "unbound variable"},
      {"Double(3) = fj::view[map=(d0)](%row)", "result dtype"},
      {"Float(3) = fj::gather[map=(d0)](%row)", "number of operands"},
      {"Float(3) = fj::gather[map=(g0)](%row, %row)", "not int64"},
      {"Float(3) = fj::gather[map=(g0)](%row, %i)", "do not broadcast"},
      {"Float(6) = fj::concat[dim=1](%row, %row)", "dimension out of range"},
      {"Float(3, 3) = fj::concat[dim=0](%x, %row)", "different ranks"},
      {"Float(5, 3) = fj::concat[dim=0](%x, %w)", "do not fit"},
      {"Float(2, 3) = fj::concat[dim=1](%x, %empty)", "do not fit"},
      {"Float(5) = fj::concat[dim=0](%row, %i)", "different dtypes"},
      {"Float(5) = fj::concat[dim=0](%row, %row)", "result sizes"},
      {R"(Float(1) = fj::reduce[op="mean", dims=(0)](%row))", "known combiner"},
      {R"(Float(1) = fj::reduce[op="and", dims=(0)](%row))", "cannot combine"},
      {R"(Float(2) = fj::reduce[op="add", dims=(1)](%x))", "result sizes"},
      {R"(Float(3) = fj::scan[op="add", dim=-1](%row))", "dimension out of range"},
      {"Float(2) = fj::matmul(%x, %row)", "not matrices"},
      {"Float(2, 3) = fj::matmul(%x, %x)", "cannot be multiplied"},
      {"Float(2, 3) = fj::matmul(%x, %w)", "result sizes"},
      {"Float(2, 5) = fj::matmul[panel=2](%x, %panels)", "badly packed"},
  };
  for (const auto &[definition, fault] : cases) {
    auto graph = graphOf(definition);
    EXPECT_THAT([&] { verifyPrimitive(*graph->block().front()); },
                testing::ThrowsMessage<InternalError>(testing::HasSubstr(fault)))
        << definition;
  }
}

TEST(PrimitivesTest, ViewsHaveStridesUnlessTheyDivide) {
  auto layoutOf = [](const std::string &view) {
    auto layout = stridedLayoutOf(*graphOf(view)->block().front(), {3, 1});
    return layout ? layout->offset.str() + " + " + toString(layout->strides) : "none";
  };
  EXPECT_EQ(layoutOf("Float(2, 2) = fj::view[map=(d1, 2 - d0)](%x)"), "2 + [-1, 3]");
  EXPECT_EQ(layoutOf("Float(4, 3) = fj::view[map=(1, d1)](%x)"), "3 + [0, 1]");
  EXPECT_EQ(layoutOf("Float(6) = fj::view[map=(d0 // 3, d0 % 3)](%x)"), "0 + [1]");
  EXPECT_EQ(layoutOf("Float(6) = fj::view[map=(d0 % 2, d0 // 2)](%x)"), "none");
}

TEST(PrimitivesTest, ReshapesKeepEveryElementInPlace) {
  auto reshapes = [](const std::string &view) {
    return isReshape(*graphOf(view)->block().front());
  };
  EXPECT_TRUE(reshapes("Float(6, 1) = fj::view[map=(d0 // 3, d0 % 3)](%x)"));
  EXPECT_FALSE(reshapes("Float(3, 2) = fj::view[map=(d1, d0)](%x)"));
  EXPECT_FALSE(reshapes("Float(3) = fj::view[map=(0, d0)](%x)"));
}

} // namespace
} // namespace fusejit
