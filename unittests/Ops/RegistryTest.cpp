#include "fusejit/Ops/Registry.h"

#include "OpsFixture.h"

#include <fstream>

namespace fusejit {
namespace {

using RegistryTest = OpsFixture;

TEST_F(RegistryTest, TheDocsListExactlyTheDefinedOps) {
  std::ifstream page(FUSEJIT_OPS_PAGE);
  std::string text(std::istreambuf_iterator<char>(page), {});
  EXPECT_NE(text.find("\n\n" + OpRegistry::builtin().table() + "\n"), std::string::npos)
      << "the table in docs/ops.md is stale; run ./dev docs";
}

TEST_F(RegistryTest, AnInPlaceFormChangesItsFirstArgument) {
  Expr before = input({2});
  std::vector<Abstract> arguments{before, 0.5};
  Abstract result = OpRegistry::builtin().resolve("aten::mul_", arguments, {}).run(builder);
  const auto &target = arguments[0].get<TensorObject>();
  EXPECT_TRUE(result.isSameObject(target));
  EXPECT_EQ(mapOpOf(*target.read().value->node()), ScalarOp::Mul);
}

TEST_F(RegistryTest, AMismatchListsTheArguments) {
  std::vector<Abstract> arguments{input({2}), input({2})};
  std::vector<std::string> keywords{"out"};
  EXPECT_THAT([&] { OpRegistry::builtin().resolve("aten::exp", arguments, keywords).run(builder); },
              failsWith("no supported overload takes (Tensor, out=Tensor)"));
}

} // namespace
} // namespace fusejit
