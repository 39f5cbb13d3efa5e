#include "fusejit/IR/Text.h"

#include "Support/Fixtures.h"
#include "fusejit/IR/Nesting.h"

#include <limits>

namespace fusejit {
namespace {

using test::failsWith;
using testing::HasSubstr;

/// A graph of one node.
std::string around(const std::string &node) { return "graph():\n  " + node + "\n  return ()\n"; }

std::string reprint(const std::string &text) { return print(*parseGraph(text)); }

std::string reprintType(const std::string &type) {
  return parseGraph("graph(%x : " + type + "):\n  return ()")->inputs()[0]->type.str();
}

std::string constant(const std::string &type, const std::string &value) {
  return around("%c : " + type + " = prim::Constant[value=" + value + "]()");
}

Attribute parseConstant(const std::string &type, const std::string &value) {
  return parseGraph(constant(type, value))->block().front()->attributes().at("value");
}

std::string repeat(const std::string &text, size_t count) {
  std::string result;
  while (count-- > 0)
    result += text;
  return result;
}

TEST(TextTest, RoundTripsBlocksAndSubgraphs) {
  std::string text = R"(graph(%x : Float(s0, 4),
      %n : int):
  %yes : bool = prim::Constant[value=1]()
  %y : Tensor = prim::Loop(%n, %yes, %x)
    block0(%i : int, %größe : Tensor):
       = prim::If(%yes)
        block0():
          -> ()
        block1():
          -> ()
      %z : Tensor = prim::FusionGroup_0(%größe)
      -> (%yes, %z)
  %w : Tensor = prim::FusionGroup_1(%y)
  return (%w, %y)
with prim::FusionGroup_0 = graph(%x : Tensor):
  %y : Tensor = prim::FusionGroup_0(%x)
  return (%y)
with prim::FusionGroup_0 = graph(%inner : Tensor):
  return (%inner)
with prim::FusionGroup_1 = graph(%last : Tensor):
  return (%last)
)";
  EXPECT_EQ(reprint(text), text);
  EXPECT_EQ(parseGraph(text)->block().back()->place, "line 13");
  EXPECT_EQ(parseGraph(text)->block().back()->kind(), "prim::FusionGroup");
}

TEST(TextTest, RoundTripsTypes) {
  for (const char *type :
       {"Tensor", "Half", "Long()", "Tensor(*, 2)", "Float(s0, 384, strides=[t1, 1])", "Tensor?[]",
        "Bool(min(s0, 7), s1 // 2, s2 % 3, s0*s1*2 - 1)", "()", "(int, (float, str))", "Scalar",
        "Dict(str, int[])", "Union(int, Device)", "Await(NoneType)", "__torch__.a.B", "Function",
        "Enum<__torch__.Color>", "InterfaceType<Layer>"})
    EXPECT_EQ(reprintType(type), type);
}

TEST(TextTest, ReadsPyTorchTypes) {
  EXPECT_EQ(reprintType("Float(2, strides=[1], requires_grad=0, device=cuda:0)"),
            "Float(2, strides=[1])");
  EXPECT_EQ(reprintType("Long(requires_grad=0, device=cpu)"), "Long()");
  EXPECT_EQ(reprintType("Float(SS(-2), *)"), "Float(s2, *)");
  EXPECT_EQ(reprintType("NamedTuple(a : int, b : Tensor)"), "(int, Tensor)");
  EXPECT_EQ(reprintType("Future[Tensor]"), "Future(Tensor)");
}

TEST(TextTest, IndexOperatorsBindAsInPython) {
  EXPECT_THAT(
      reprint(around("= a::b[m=(-7 // 2, 2 + 3*4 % 5, 7 - 2 - 1, -(7 // 2), max(1, 2))]()")),
      HasSubstr("m=(-4, 4, 4, -3, 2)"));
}

TEST(TextTest, RoundTripsAttributes) {
  for (const char *attribute :
       {"map=(d1, d0 + 4)", "map=()", "value=(g0)", "flag=True", "x=None", "x=tuple(1, (2.))",
        "x=[1, 2]", R"(x={"a": [], "b": {}})", "types=[int, Tensor[]]", "x=types[]", "x=Half{0.1}",
        "x=[-inf, nan, -0., 1e-300, 0.1]", R"(x="\"\\\n\t\000\303\251#")", "x=<Tensor>",
        "x=-9223372036854775808", "x=(-9223372036854775808)", "x=graph():\n  return ()\n"}) {
    std::string text = around(std::string(" = a::b[") + attribute + "]()");
    EXPECT_EQ(reprint(text), text);
  }
}

TEST(TextTest, ConstantsTakeTheirDeclaredTypes) {
  auto expectValue = [](const char *type, const char *text, const Datum &expected) {
    EXPECT_TRUE(identical(std::get<Datum>(parseConstant(type, text)), expected)) << text;
  };
  expectValue("bool", "1", true);
  expectValue("float", "2", 2.0);
  expectValue("float[]", "[1, 2.5]", List{{1.0, 2.5}});
  expectValue("(int)", "(1,)", Tuple{{int64_t{1}}});
  expectValue("Device", "\"cpu\"", std::string("cpu"));
  expectValue("int?[]", "annotate(List[Optional[int]], [None])", List{{None{}}});
  expectValue("Dict(str, int)", "annotate(Dict[str, int],{})", Dict{});
  expectValue("str", R"x("\0)+\/.)\x41")x", std::string("éA"));
  expectValue("Float()", "{2.5}", Tensor::scalar(Scalar::fromFloat(2.5, DType::Float32)));
  expectValue("Tensor", "{2}", Tensor::scalar(Scalar::fromInt(2)));
  expectValue("Tensor", "{2.5}", Tensor::scalar(Scalar::fromFloat(2.5)));
  EXPECT_EQ(describe(std::get<Datum>(parseConstant("Long(1, 1)", "{3}"))), "int64[1, 1]");
}

TEST(TextTest, TensorsWithoutExactValuesAreMissing) {
  for (const char *value :
       {"<Tensor>", " 1.0000  2.5000 [ CPUFloatType{2} ]",
        "(1,.,.) =    1  2 [ CPULongType{1,1,2} ]", "[ CPUFloatType{0} ]", "[<Tensor>, <Tensor>]"})
    EXPECT_TRUE(std::holds_alternative<MissingTensor>(parseConstant("Tensor", value))) << value;
}

void expectRoundTrip(Scalar value) {
  Graph graph;
  graph.block().addOutput(
      graph.block().append(graph.createConstant(Tensor::scalar(value)))->output());
  std::string text = print(graph);
  EXPECT_EQ(constantOf(parseGraph(text)->outputs()[0])->get<Tensor>().at(0), value) << text;
}

TEST(TextTest, ScalarTensorsRoundTripExactly) {
  using Limits = std::numeric_limits<double>;
  for (DType dtype : test::allDTypes)
    for (double value : {0.0, -0.0, 0.1, -1.0 / 3, 7.038531e-26, 1e-45, 6e-8, 65504.0, -1e300,
                         Limits::denorm_min(), Limits::infinity(), Limits::quiet_NaN()})
      expectRoundTrip(Scalar::fromFloat(value, dtype));
  expectRoundTrip(Scalar::fromInt(std::numeric_limits<int64_t>::max()));
  EXPECT_EQ(reprint(constant("Float()", "{0.1}")), constant("Float()", "{0.1}"));
}

TEST(TextTest, IgnoresLayoutAndTrailers) {
  EXPECT_EQ(reprint("\xEF\xBB\xBF# comment\r\ngraph(%conv-1 a):\r\n"
                    "\t%y = aten::neg(%conv-1 a), scope: __module.a/__module.a.b # m.py:1:0\r\n"
                    "\t%z : NoneType = prim::Constant() # m.py:2:0\r\n\treturn (%y)"),
            "graph(%conv_1_a : Tensor):\n  %y : Tensor = aten::neg(%conv_1_a)\n"
            "  %z : NoneType = prim::Constant()\n  return (%y)\n");
}

TEST(TextTest, MakesNamesUnique) {
  Graph graph;
  for (const char *name : {"x", "x", "x.1", "", "0", "1", ""})
    graph.block().addInput({})->name = name;
  for (Value *input : graph.inputs())
    graph.block().addOutput(input);
  EXPECT_THAT(print(graph), HasSubstr("return (%x, %x.1, %x.1.1, %0, %0.1, %1, %2)"));
  EXPECT_EQ(reprint(print(graph)), print(graph));
}

TEST(TextTest, AnonymousTextIdentifiesAGraph) {
  auto key = [](const Datum &value, const std::string &name) {
    Graph graph;
    Node *node = graph.block().append(graph.createConstant(value));
    node->place = node->output()->name = name;
    return print(graph, {.anonymous = true});
  };
  Tensor tensor = test::iota(DType::Float32, {2});
  EXPECT_EQ(key(tensor, "a"), key(tensor, "b"));
  EXPECT_NE(key(tensor, "a"), key(test::iota(DType::Float32, {2}), "a"));
  EXPECT_NE(key(0.0, "a"), key(-0.0, "a"));
}

TEST(TextTest, ErrorsNameThePlaceAndCause) {
  const std::pair<std::string, const char *> cases[] = {
      {"", "line 1, column 1: expected 'graph', but the text ends"},
      {around("%y = aten::neg(%x)"), "line 2, column 20: %x is not defined"},
      {around("%y = aten::neg(%y)"), "%y is not in scope"},
      {around("= a::b()\nblock0(%i):\n-> ()\n= a::b(%i)"), "%i is not in scope"},
      {around("%y, %y = a::b()"), "%y is defined twice"},
      {around("%y = neg()"), "expected a node's kind"},
      {around("%y = ^Custom()()"), "'Custom' is a call to Python"},
      {around("= a::b[x=1, x=2]()"), "'x' appears twice"},
      {around("= a::b[x=(k0)]()"), "expected an index expression"},
      {around("= a::b[x=(min(1))]()"), "two operands"},
      {around("= prim::FusionGroup_0()"), "expected 'with prim::FusionGroup_0 = graph'"},
      {around("%y : ComplexFloat(2) = a::b()"), "dtype 'ComplexFloat' is not supported"},
      {around("%y : Float(2, strides=[]) = a::b()"), "one stride for each size"},
      {around("%y : Float(-2) = a::b()"), "negative size"},
      {around("%y : Dict(int) = a::b()"), "2 element types"},
      {around("") + "extra", "expected the end of the text, but found 'extra'"},
      {constant("int", "9223372036854775808"), "not an int64"},
      {constant("complex", "0.+1.j"), "complex numbers"},
      {constant("Char()", "{300}"), "a value of int8"},
      {constant("str", "\"open"), "no closing quote"},
      {constant("str", R"("\q")"), "unknown escape"},
      {constant("Tensor", "<Tensor"), "no closing '>'"}};
  for (const auto &entry : cases)
    EXPECT_THAT([&] { parseGraph(entry.first); }, failsWith(entry.second)) << entry.first;
}

TEST(TextTest, LimitsNesting) {
  size_t levels = 100 * maxNesting;
  for (const std::string &text :
       {around(repeat("= a::b()\nblock0():\n", levels)), constant("Any", repeat("[", levels)),
        constant(repeat("(", levels), "1"), constant("int" + repeat("[]", levels), "1"),
        constant("Float(" + repeat("-", levels), "1"),
        constant("Float(s0" + repeat(" % s1", levels), "1"),
        constant(repeat("(", 50) + "int" + repeat(")" + repeat("[]", 100), 50), "1"),
        repeat("graph():\n= prim::fork_0()\nreturn ()\nwith prim::fork_0 = ", levels)})
    EXPECT_THAT([&] { parseGraph(text); }, failsWith("nesting is deeper")) << text.substr(0, 60);
}

TEST(TextTest, LimitsExpansion) {
  std::string product = "1";
  for (int factor = 0; factor < 50; ++factor)
    product += fmt::format("*(s{} + 1)", factor);
  EXPECT_THAT([&] { reprintType("Float(" + product + ")"); }, failsWith("parts"));
  std::string nested = "s0";
  for (int level = 0; level < 40; ++level)
    nested = fmt::format("((s1 + s2 + s3)*({})) // s4", nested);
  EXPECT_THAT([&] { reprintType("Float(" + nested + ")"); }, failsWith("parts"));
}

TEST(TextTest, ExtremeIndexExpressionsAreLeftAsTheyAre) {
  EXPECT_EQ(reprintType("Float((-9223372036854775808*t0) // -1)"),
            "Float((-t0*9223372036854775808) // (-1))");
  std::string largest = "max(t0, t1)";
  for (int level = 2; level < 50; ++level)
    largest = fmt::format("max(t{}, {})", level, largest);
  EXPECT_EQ(reprintType("Float(" + largest + ")"), "Float(" + largest + ")");
  std::string quotient = "(s0" + repeat("*s0", 30) + ") // (s0";
  for (int term = 1; term < 30; ++term)
    quotient += fmt::format(" + s{}", term);
  EXPECT_EQ(reprintType("Float(" + quotient + "))"), "Float(" + quotient + "))");
}

} // namespace
} // namespace fusejit
