#include "fusejit/Ops/Registry.h"

#include "OpsFixture.h"

#include <fstream>
#include <set>
#include <sstream>

namespace fusejit {
namespace {

using RegistryTest = OpsFixture;

/// The names in the table of supported ops, where a bare one is an aten:: op.
std::set<std::string> documentedNames() {
  std::ifstream page(FUSEJIT_OPS_PAGE);
  std::set<std::string> names;
  bool inSection = false;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("## "))
      inSection = line == "## Supported ops";
    if (!inSection || !line.starts_with('|'))
      continue;
    std::istringstream cells(line);
    for (std::string gap, name; std::getline(cells, gap, '`') && std::getline(cells, name, '`');)
      names.insert(name.find("::") == std::string::npos ? "aten::" + name : name);
  }
  return names;
}

TEST_F(RegistryTest, TheDocsListExactlyTheDefinedOps) {
  std::vector<std::string> disagreements;
  std::ranges::set_symmetric_difference(documentedNames(), OpRegistry::builtin().names(),
                                        std::back_inserter(disagreements));
  EXPECT_THAT(disagreements, testing::IsEmpty());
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
