#include "fusejit/IR/Type.h"

#include "Support/Fixtures.h"

namespace fusejit {
namespace {

using Kind = Type::Kind;

TEST(TypeTest, DescribesConstants) {
  Tensor matrix = test::iota(DType::Float32, {2, 3});
  EXPECT_EQ(Type::of(matrix).str(), "Float(2, 3)");
  EXPECT_EQ(Type::of(test::restride(matrix, {3, 2}, {1, 3})).str(), "Float(3, 2, strides=[1, 3])");
  EXPECT_EQ(Type::of(Tuple{{true, 1.5, None{}}}).str(), "(bool, float, NoneType)");
  EXPECT_EQ(Type::of(List{{None{}, int64_t{1}}}).str(), "int?[]");
  EXPECT_EQ(Type::of(List{}).str(), "Any[]");
  EXPECT_EQ(Type::of(Dict{{std::string("a")}, {matrix}}).str(), "Dict(str, Float(2, 3))");
}

TEST(TypeTest, JoinCoversBoth) {
  Type vector = Type::tensor(DType::Float32, {2});
  Type optional = Type::join({Kind::None}, vector);
  EXPECT_EQ(optional.str(), "Float(2)?");
  EXPECT_EQ(Type::join(vector, vector), vector);
  EXPECT_EQ(Type::join(optional, Type::tensor(DType::Int8, {})).str(), "Tensor?");
  EXPECT_EQ(Type::join(optional, {Kind::Int}).str(), "Any");
  EXPECT_EQ(Type::join({Kind::Int}, {Kind::Float}).str(), "Any");
}

TEST(TypeTest, CompleteTypesKnowEverySize) {
  EXPECT_TRUE(Type::tensor(DType::Bool, {Index(Variable{Variable::Kind::Size, 0})}).isComplete());
  EXPECT_FALSE(
      Type::tensor(DType::Bool, {Index(Variable{Variable::Kind::Unknown, 0})}).isComplete());
  EXPECT_FALSE((Type{Kind::Tensor, DType::Bool}).isComplete());
  EXPECT_FALSE(Type{Kind::Int}.isComplete());
}

} // namespace
} // namespace fusejit
