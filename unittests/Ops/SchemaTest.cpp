#include "fusejit/Ops/Schema.h"

#include "OpsFixture.h"

namespace fusejit {
namespace {

using Kind = Schema::Argument::Kind;
using SchemaTest = OpsFixture;

auto bindCall(std::string_view schema, const std::vector<Abstract> &given,
              const std::vector<std::string> &keywords = {}, bool lenient = false) {
  return Schema::parse(schema).bind(given, keywords, lenient);
}

TEST_F(SchemaTest, ParsesNamesMarksAndDefaults) {
  Schema schema = Schema::parse("aten::f.overload(Tensor(a) self, int[1]? dim=None, *, "
                                "float eps=1e-05, str mode='none') -> Tensor(a)");
  EXPECT_EQ(schema.name, "aten::f");
  EXPECT_EQ(schema.returns, Schema::Returns::View);
  ASSERT_EQ(schema.arguments.size(), 4U);
  EXPECT_EQ(schema.arguments[0].kind, Kind::Tensor);
  const Schema::Argument &dim = schema.arguments[1];
  EXPECT_TRUE(dim.optional && dim.list && dim.takesItem && !dim.keywordOnly);
  EXPECT_TRUE(schema.arguments[2].keywordOnly);
  EXPECT_EQ(schema.arguments[2].defaultValue->get<double>(), 1e-5);
  EXPECT_EQ(schema.arguments[3].defaultValue->get<std::string>(), "none");
}

TEST_F(SchemaTest, RejectsMalformedText) {
  EXPECT_THROW(Schema::parse("aten::f(Tensor self)"), Error);
  EXPECT_THROW(Schema::parse("aten::f(Stream s) -> Tensor"), Error);
}

TEST_F(SchemaTest, OrdersKeywordsAndFillsDefaults) {
  auto bound = bindCall("aten::f(int a, int b=2, int c=3) -> int", {Index(7), Index(9)}, {"c"});
  ASSERT_TRUE(bound);
  EXPECT_EQ((Indices{(*bound)[0].get<Index>(), (*bound)[1].get<Index>(), (*bound)[2].get<Index>()}),
            (Indices{7, 2, 9}));
}

TEST_F(SchemaTest, RejectsCallsThatDoNotFit) {
  const char *schema = "aten::f(int a) -> int";
  EXPECT_FALSE(bindCall(schema, {}));
  EXPECT_FALSE(bindCall(schema, {0.5}));
  EXPECT_FALSE(bindCall(schema, {Index(1), Index(2)}));
  EXPECT_FALSE(bindCall(schema, {Index(1), Index(2)}, {"a"}));
  EXPECT_FALSE(bindCall(schema, {Index(1), Index(2)}, {"out"}));
}

TEST_F(SchemaTest, KeywordOnlyArgumentsComeByPositionOnlyAllTogether) {
  const char *schema = "aten::f(int end, *, int? dtype=None, bool? pinned=None) -> int";
  EXPECT_FALSE(bindCall(schema, {Index(0), Index(5)}));
  EXPECT_TRUE(bindCall(schema, {Index(0), Index(5)}, {"dtype"}));
  EXPECT_TRUE(bindCall(schema, {Index(0), Index(5), None()}));
}

TEST_F(SchemaTest, LenientCallsSwapNumbersAndTensors) {
  const char *schema = "aten::f(Tensor a, Scalar b) -> Tensor";
  EXPECT_FALSE(bindCall(schema, {0.5, input({})}));
  EXPECT_TRUE(bindCall(schema, {0.5, input({})}, {}, /*lenient=*/true));
  EXPECT_FALSE(bindCall(schema, {0.5, input({2})}, {}, /*lenient=*/true));
}

TEST_F(SchemaTest, CollectsVariadicArguments) {
  auto bound = bindCall("aten::f(int a, ...) -> int", {Index(1), 0.5, true});
  ASSERT_TRUE(bound);
  EXPECT_EQ(bound->back().text(assumptions), "[0.5, True]");
}

} // namespace
} // namespace fusejit
