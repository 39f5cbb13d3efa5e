// From saved source to graphs.

#include "ModelFiles.h"
#include "fusejit/IR/Text.h"

namespace fusejit::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class SourceTest : public ModelFiles {
protected:
  /// The text of `forward` as it is imported, from its first node on.
  std::string compile(const std::string &parameters, const std::string &body,
                      const std::string &definitions = "") {
    setForward(parameters, body, definitions);
    std::string text = print(*load().method().graph);
    return text.substr(text.find("):\n") + 2);
  }

  std::string upgraded(int version, const std::string &call) {
    records["version"] = std::to_string(version);
    setForward("a: Tensor, b: Tensor", "\n    return " + call);
    return flattened();
  }
};

TEST_F(SourceTest, OpsKeepTheirArgumentsAndKeywords) {
  EXPECT_EQ(compile("x: Tensor", R"(
    a, b, = torch.max(x, -1, keepdim=True)
    c = ops.prim.NumToTensor(int(a))
    return (torch.to(b, torch.device("cpu")), annotate(number, c), [-inf, 1.]))"),
            R"(
  %0 : int = prim::Constant[value=-1]()
  %1 : bool = prim::Constant[value=1]()
  %2 : Any = aten::max[keywords=["keepdim"]](%x, %0, %1)
  %a : Any, %b : Any = prim::TupleUnpack(%2)
  %3 : int = aten::Int(%a)
  %c : Any = prim::NumToTensor(%3)
  %4 : Device = prim::Constant[value="cpu"]()
  %5 : Any = aten::to(%b, %4)
  %6 : Scalar = aten::ScalarImplicit(%c)
  %7 : float = prim::Constant[value=-inf]()
  %8 : float = prim::Constant[value=1.]()
  %9 : float[] = prim::ListConstruct(%7, %8)
  %10 : (Any, Scalar, float[]) = prim::TupleConstruct(%5, %6, %9)
  return (%10)
)");
}

TEST_F(SourceTest, BranchesYieldWhatBothDefine) {
  EXPECT_EQ(compile("x: Tensor, o: Optional[Tensor], c: bool", R"(
    if c:
      local = unchecked_cast(Tensor, o)
      x, y = local, None
    else:
      ops.prim.RaiseException("no")
      y = uninitialized(int)
    return y)"),
            R"(
  %x.1 : Tensor, %y : int? = prim::If(%c)
    block0():
      %local : Tensor = prim::unchecked_cast(%o)
      %y.1 : NoneType = prim::Constant()
      -> (%local, %y.1)
    block1():
      %0 : str = prim::Constant[value="no"]()
       = prim::RaiseException(%0)
      %y.2 : int = prim::Uninitialized()
      -> (%x, %y.2)
  return (%y)
)");
}

TEST_F(SourceTest, ForLoopsCarryWhatTheyAssign) {
  EXPECT_EQ(compile("a: int, b: int, n: int", R"(
    for i in range(n):
      local = torch.add(a, i)
      a, b = b, a
    return a)"),
            R"(
  %0 : bool = prim::Constant[value=1]()
  %a.1 : int, %b.1 : int = prim::Loop(%n, %0, %a, %b)
    block0(%i : int, %a.2 : int, %b.2 : int):
      %local : Any = aten::add(%a.2, %i)
      -> (%0, %b.2, %a.2)
  return (%a.1)
)");
}

TEST_F(SourceTest, WhileLoopsWidenWhatTheyCarry) {
  setPickle("constants", pickle::tuple({pickle::tensor()}));
  EXPECT_EQ(compile("x: Tensor, go: bool", R"(
    y = CONSTANTS.c0
    while go:
      go, y = bool(y), x
    return y)"),
            R"(
  %y : Float(6) = prim::Constant[value=<Tensor>]()
  %0 : int = prim::Constant[value=9223372036854775807]()
  %go.1 : bool, %y.1 : Tensor = prim::Loop(%0, %go, %go, %y)
    block0(%1 : int, %go.2 : bool, %y.2 : Tensor):
      %go.3 : bool = aten::Bool(%y.2)
      -> (%go.3, %go.3, %x)
  return (%y.1)
)");
}

TEST_F(SourceTest, ClosuresReadTheEnclosingScope) {
  EXPECT_EQ(compile("x: Tensor", R"(
    def f():
      x = torch.neg(x)
      return x
    return torch.add(torch.wait(fork(f)), x))"),
            R"(
  %f : Function = prim::Closure()
    block0():
      %x.1 : Any = aten::neg(%x)
      -> (%x.1)
  %0 : Any = prim::forkClosure(%f)
  %1 : Any = aten::wait(%0)
  %2 : Any = aten::add(%1, %x)
  return (%2)
)");
}

TEST_F(SourceTest, EmitsContainersClassesAndBuiltins) {
  const std::pair<std::string, const char *> cases[] = {
      {"y = annotate(List[int], [])", "%y : int[] = prim::ListConstruct()"},
      {"y : Dict[str, Tensor] = {}", "%y : Dict(str, Tensor) = prim::DictConstruct()"},
      {"y = {\"k\": x}[\"k\"]", "%y : Tensor = aten::__getitem__("},
      {"y, = [x]", "%y : Tensor = prim::ListUnpack("},
      {"y = (t)[1]", "%y : Tensor = prim::TupleIndex(%t, "},
      {"y = (t)[0:1]", "prim::TupleSlice[beg=0, end=1](%t)"},
      {"y = __torch__.Pair(1, x)", "%y : (int, Tensor) = prim::TupleConstruct("},
      {"y = __torch__.Color.G", "%y : __torch__.Color = prim::Constant[value=2]()"},
      {"y = (e).value", "%y : int = prim::unchecked_cast(%e)"},
      {"y = (e).name", R"(prim::Constant[value={1: "R", 2: "G"}])"},
      {"y = isinstance(x, (int, List[str]))",
       "%y : bool = prim::isinstance[types=[int, str[]]](%x)"},
      {"y = annotate(float, x.tolist())", "%y : float = prim::tolist(%x, %0, %1)"},
      {"y = annotate(int, x)", "%y : int = aten::IntImplicit(%x)"},
      {"y = len(t)", "%y : int = aten::len(%t)"},
      {"print(x)", "   = prim::Print(%x)"},
      {"y = __torch__.Box.__new__(__torch__.Box)", "%y : __torch__.Box = prim::CreateObject()"},
      {"y = getattr(b, \"0\")", R"(%y : float = prim::GetAttr[name="0"](%b))"},
      {"b.n = 1", R"(prim::SetAttr[name="n"](%b, )"},
      {"with b as y:\n      pass", "%y : int = prim::Enter(%b)\n  %0 : Any = prim::Exit(%b)"}};
  for (const auto &[statement, node] : cases)
    EXPECT_THAT(compile("x: Tensor, t: __torch__.Pair, e: __torch__.Color, b: __torch__.Box",
                        "\n    " + statement, R"(
class Pair(NamedTuple):
  a : int
  b : Tensor
class Color(Enum):
  R = 1
  G = 2
class Box:
  __annotations__["0"] = float
  def __enter__(self: __torch__.Box) -> int:
    return 1)"),
                HasSubstr(node));
}

TEST_F(SourceTest, RecordsParameters) {
  setForward("x: Tensor,\n    é: Tuple[int, List[float]]=(-1, annotate(List[float], []))",
             "\n    return x");
  Program program = load();
  std::span<const Argument> parameters = program.method().parameters();
  ASSERT_EQ(parameters.size(), 2);
  EXPECT_FALSE(parameters[0].defaultValue);
  EXPECT_EQ(parameters[1].name, "é");
  EXPECT_EQ(parameters[1].type.str(), "(int, float[])");
  EXPECT_TRUE(identical(parameters[1].defaultValue.value(), Tuple{{int64_t{-1}, List{}}}));
}

TEST_F(SourceTest, OldOperatorsKeepTheirMeaning) {
  EXPECT_THAT(upgraded(3, "torch.div(a, b)"), HasSubstr("\"trunc\""));
  EXPECT_THAT(upgraded(3, "ops.aten.div_(a, 2)"),
              HasSubstr("aten::div_[keywords=[\"rounding_mode\"]]"));
  EXPECT_THAT(upgraded(4, "torch.div(a, b)"), Not(HasSubstr("\"trunc\"")));
  EXPECT_THAT(upgraded(3, "torch.div(a, b, rounding_mode=None)"), Not(HasSubstr("\"trunc\"")));
  EXPECT_THAT([&] { upgraded(3, "torch.div(a, b, out=a)"); }, failsWith("aten::div with 'out'"));
  EXPECT_THAT(upgraded(4, "torch.full([2], 1, layout=0)"), HasSubstr("aten::Float"));
  EXPECT_THAT(upgraded(5, "torch.full([2], 1)"), Not(HasSubstr("aten::Float")));
  EXPECT_THAT(upgraded(7, "torch.linspace(0, 1)"), HasSubstr("value=100"));
  EXPECT_THAT(upgraded(8, "torch.logspace(0, 1, None)"), HasSubstr("value=100"));
  EXPECT_THAT(upgraded(8, "torch.linspace(0, 1, 5)"), Not(HasSubstr("value=100")));
}

TEST_F(SourceTest, ErrorsNameTheFileAndLine) {
  const std::pair<std::string, const char *> cases[] = {
      {"return y", "code/__torch__.py: line 3: 'y' is not defined"},
      {"return torch.neg(x", "line 4, column 1: expected ',' or ')'"},
      {"y = x x", "expected the end of the line"},
      {"y = x\n      y = x", "unexpected indentation"},
      {"if x:\n    pass", "expected an indented block"},
      {"if x:\n      y = x\n    return y", "line 5: 'y' is not defined"},
      {"if x:\n      return x", "only at the end"},
      {"break", "does not write 'break'"},
      {"for i in x:\n      pass", "range(n)"},
      {"x[0] = x", "can be assigned to"},
      {"return torch.add(k=1, x)", "follows a keyword"},
      {"return CONSTANTS.c0", "no constant c0"},
      {"return eval(x)", "no builtin 'eval'"},
      {"return __torch__.absent(x)", "'__torch__.absent' is not defined"},
      {"return uninitialized(List[int, int])", "List with 2 parameters"},
      {"return uninitialized(__torch__.Loop)", "nesting is deeper"},
      {"return ops.prim.If(x)", "forward is not a valid graph"},
      {"return " + std::string(100'000, '('), "nesting is deeper"}};
  for (const auto &[body, message] : cases) {
    setForward("x: Tensor", "\n    " + body,
               body.ends_with("Loop)") ? "class Loop(NamedTuple):\n  a : __torch__.Loop" : "");
    EXPECT_THAT(error(), HasSubstr(message));
  }
}

TEST_F(SourceTest, RefusesHooksThatOnlyPythonWouldRun) {
  setSource("class M(Module):\n  __forward_hooks__ = [\"hook\", ]");
  EXPECT_THAT(error(), HasSubstr("forward hooks"));
}

} // namespace
} // namespace fusejit::test
