#include "Support/Fixtures.h"

namespace fusejit::test {
namespace {

TEST(DType, SpellingsRoundTrip) {
  for (DType dtype : allDTypes) {
    EXPECT_EQ(parseDType(toString(dtype)), dtype);
    EXPECT_EQ(parseScalarTypeName(scalarTypeName(dtype)), dtype);
    EXPECT_EQ(fromScalarTypeCode(scalarTypeCode(dtype)), dtype);
  }
}

TEST(DType, SpellingsArePyTorchs) {
  EXPECT_EQ(toString(DType::BFloat16), "bfloat16");
  EXPECT_EQ(scalarTypeName(DType::Int8), "Char");
  EXPECT_EQ(scalarTypeCode(DType::Float32), 6);
  EXPECT_EQ(scalarTypeCode(DType::Bool), 11);
  EXPECT_EQ(scalarTypeCode(DType::BFloat16), 15);
}

TEST(DType, UnknownSpellingsGiveNothing) {
  EXPECT_FALSE(parseDType("complex64"));
  EXPECT_FALSE(parseScalarTypeName("float32"));
  EXPECT_FALSE(fromScalarTypeCode(9));
}

} // namespace
} // namespace fusejit::test
