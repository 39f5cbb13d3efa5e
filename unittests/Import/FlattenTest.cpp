#include "fusejit/Transforms/Flatten.h"

#include "ModelFiles.h"

#include <fmt/format.h>

namespace fusejit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// The model holds `self.layers.0`, a Layer that is declared as an interface.
class FlattenTest : public ModelFiles {
protected:
  FlattenTest() {
    std::string layer = pickle::object("Layer", {{"weight", pickle::tensor()}});
    setPickle("data", pickle::object("M", {{"layers", pickle::object("Layers", {{"0", layer}})}}));
  }

  void setBody(const std::string &body, const std::string &functions = "") {
    setForward("x: Tensor, c: bool", "\n    " + body, functions + R"(
class Layers(Module):
  __annotations__["0"] = __torch__.AnyLayer
class AnyLayer(ModuleInterface):
  def forward(self: __torch__.AnyLayer, x: Tensor) -> Tensor:
    pass
class Layer(Module):
  weight : Tensor
  def forward(self: __torch__.Layer, x: Tensor) -> Tensor:
    function = __torch__.scale
    return function(x, self.weight, )
def scale(x: Tensor, by: Tensor, alpha: int=7) -> Tensor:
  return torch.add(x, by, alpha=alpha))");
  }
};

TEST_F(FlattenTest, InlinesCallsAndSharesConstants) {
  setBody(R"(layer = getattr(self.layers, "0")
    if c:
      x = (layer).forward(x, )
    return __torch__.scale(x, alpha=2, by=self.layers[0].weight))");
  EXPECT_EQ(flattened(), R"(graph(%x : Tensor,
      %c : bool):
  %layers.0.weight : Float(6) = prim::Constant[value=<Tensor>]()
  %x.1 : Any = prim::If(%c)
    block0():
      %0 : int = prim::Constant[value=7]()
      %1 : Tensor = aten::add[keywords=["alpha"]](%x, %layers.0.weight, %0)
      -> (%1)
    block1():
      -> (%x)
  %2 : int = prim::Constant[value=2]()
  %3 : int = prim::Constant[value=0]()
  %4 : Tensor = aten::add[keywords=["alpha"]](%x.1, %layers.0.weight, %2)
  return (%4)
)");
}

TEST_F(FlattenTest, PlacesAreSubmodulePaths) {
  setBody("return torch.neg(getattr(self.layers, \"0\").forward(x))");
  std::unique_ptr<Graph> graph = flatten(load());
  std::vector<std::string> places;
  for (const Node *node : graph->nodes())
    if (node->kind().starts_with("aten::"))
      places.push_back(node->place);
  EXPECT_THAT(places, ElementsAre("layers.0", ""));
}

TEST_F(FlattenTest, RefusesWhatItCannotResolve) {
  const std::pair<const char *, const char *> cases[] = {
      {"self.count = 1", "__torch__.M has no attribute 'count'"},
      {"return self.absent", "has no attribute 'absent'"},
      {"return self.absent()", "no code for the method 'absent'"},
      {"return self.layers", "passing the module __torch__.Layers to prim::Return"},
      {"return [self]", "passing the module __torch__.M to prim::ListConstruct"},
      {"return self.layers[int(x)]", "passing the module __torch__.Layers to aten::__getitem__"},
      {"return self.forward(x, c)", "__torch__.M.forward calls itself"},
      {"return x(c)", "chosen at run time"},
      {"return self.layers[0].forward()", "lacks its argument 'x'"},
      {"return __torch__.scale(x, x, x=x)", "unknown or repeated argument 'x'"},
      {"return __torch__.scale(x, x, 1, 2)", "takes 3 arguments, not 4"}};
  for (const auto &[body, message] : cases) {
    setBody(body);
    EXPECT_THAT(error(), HasSubstr(message));
  }
}

TEST_F(FlattenTest, ListsTheMethodsThatExist) {
  setBody("return x");
  EXPECT_THAT([&] { flatten(load(), "encode"); }, failsWith("no method 'encode'; it has: forward"));
}

TEST_F(FlattenTest, LimitsExpansion) {
  auto chain = [](int length, const char *body) {
    std::string functions;
    for (int level = 0; level < length; ++level)
      functions += fmt::format("def f{}(x):\n  return {}\n", level,
                               fmt::format(fmt::runtime(body), level + 1));
    return functions + fmt::format("def f{}(x):\n  return x", length);
  };
  setBody("return __torch__.f0(x)", chain(40, "__torch__.f{0}(__torch__.f{0}(x))"));
  EXPECT_THAT(error(), HasSubstr("inlining creates more than"));
  setBody("return __torch__.f0(x)", chain(1000, "__torch__.f{0}(x)"));
  EXPECT_THAT(error(), HasSubstr("nesting is deeper"));
}

} // namespace
} // namespace fusejit::test
