#include "ModelFiles.h"
#include "fusejit/Support/TensorFile.h"
#include "fusejit/Transforms/Flatten.h"

namespace fusejit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class TextImportTest : public ModelFiles {
protected:
  void setWeights(const std::vector<NamedTensor> &weights) const {
    writeSafetensors(folder / "model.safetensors", weights);
  }

  /// Describes each output, or gives its name if its value is missing.
  std::vector<std::string> outputs() const {
    std::unique_ptr<Graph> graph = flatten(importModel(path));
    std::vector<std::string> descriptions;
    for (const Value *output : graph->outputs())
      descriptions.push_back(constantOf(output) ? describe(*constantOf(output)) : output->name);
    return descriptions;
  }

  std::filesystem::path path = writeFile("model.ir", R"(# A comment.
    graph(%self : __torch__.M, %x : Float(1, 2, strides=[2, 1]), %y : Float(s0)):
      %fc : __torch__.Linear = prim::GetAttr[name="fc"](%self)
      %w : Tensor = prim::GetAttr[name="weight"](%fc)
      %bias : NoneType = prim::GetAttr[name="bias"](%fc)
      %eps : float = prim::GetAttr[name="eps"](%self)
      %training : bool = prim::GetAttr[name="training"](%self)
      %7 : Long(3) = prim::Constant[value=<Tensor>]()
      %self.gain : Float() = prim::Constant[value={0.5}]()
      return (%w, %bias, %eps, %training, %7, %self.gain))");
};

TEST_F(TextImportTest, TakesWeightsFromBesideTheFile) {
  setWeights({{"fc.weight", iota(DType::Float32, {4, 2})},
              {"eps", iota(DType::Float64, {})},
              {"7", iota(DType::Int64, {3})},
              {"gain", iota(DType::Float32, {})}});
  EXPECT_THAT(outputs(), ElementsAre("float32[4, 2]", describe(Datum()), "float", "bool",
                                     "int64[3]", "float32[]"));
  EXPECT_THAT(elements(constantOf(flatten(importModel(path))->outputs().back())->get<Tensor>()),
              ElementsAre(0));
}

TEST_F(TextImportTest, WeightsCannotBeLinkedInFromAnotherFolder) {
  namespace fs = std::filesystem;
  setWeights({{"fc.weight", iota(DType::Float32, {4, 2})}});
  fs::create_directory(folder / "inner");
  fs::copy(path, folder / "inner");
  fs::path link = folder / "inner/model.safetensors";
  fs::create_symlink("../model.safetensors", link);
  EXPECT_THAT(errorOf(folder / "inner/model.ir"), HasSubstr("leads out of the model's folder"));
  fs::remove(link);
  fs::create_hard_link(folder / "model.safetensors", link);
  EXPECT_THAT(errorOf(folder / "inner/model.ir"), HasSubstr("several hard links"));
}

TEST_F(TextImportTest, NamesMissingWeightsByTheirKeys) {
  EXPECT_THAT(outputs(),
              ElementsAre("fc.weight", describe(Datum()), "eps", "bool", "7", "float32[]"));
}

TEST_F(TextImportTest, ChecksWeightsAgainstTheirTypes) {
  setWeights({{"7", iota(DType::Int64, {4})}});
  EXPECT_THAT(errorOf(path),
              HasSubstr("line 8: the weight '7' is int64[4], but the graph declares Long(3)"));
  writeFile("model.safetensors", "junk");
  EXPECT_THAT(errorOf(path), HasSubstr("model.safetensors"));
}

TEST_F(TextImportTest, ConstantSizesAreExamples) {
  Program program = importModel(path);
  std::span<const Argument> parameters = program.method().parameters();
  ASSERT_EQ(parameters.size(), 2);
  EXPECT_EQ(parameters[0].example, Type::tensor(DType::Float32, {1, 2}));
  EXPECT_FALSE(parameters[1].example);
}

TEST_F(TextImportTest, AGraphNeedsNoSelf) {
  std::unique_ptr<Graph> graph =
      flatten(importModel(writeFile("f.txt", "graph(%x):\n  %y = aten::neg(%x)\n  return (%y)")));
  EXPECT_EQ(graph->inputs().size(), 1);
  EXPECT_EQ(graph->block().front()->place, "line 2");
}

TEST_F(TextImportTest, FaultyGraphsAreTheUsersError) {
  EXPECT_THAT(errorOf(writeFile("f.ir", "graph(%x):\n  return (%y)")), HasSubstr("f.ir: line 2"));
  EXPECT_THAT(errorOf(writeFile("f.ir", "graph(%x):\n  = prim::If(%x)\n  return ()")),
              HasSubstr("not a valid graph: line 2 (prim::If): the number of blocks is 0, not 2"));
}

} // namespace
} // namespace fusejit::test
