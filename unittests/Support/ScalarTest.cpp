#include "Support/Fixtures.h"

#include <cmath>
#include <limits>

namespace fusejit::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

Scalar fromBits(uint16_t bits, DType dtype) { return Scalar::load(&bits, dtype); }

TEST(Scalar, TheUpperHalfOfUInt64IsPositive) {
  Scalar highest = Scalar::fromInt(-1, DType::UInt64);
  EXPECT_EQ(highest.decimal(), "18446744073709551615");
  EXPECT_EQ(highest.cast(DType::Float32).toFloat(), 0x1p64);
  EXPECT_EQ(Scalar::fromFloat(0x1.8p63, DType::UInt64).bits(), uint64_t{3} << 62);
  EXPECT_EQ(Scalar::fromFloat(4e9, DType::UInt32).toInt(), 4'000'000'000);
}

TEST(Scalar, IntegersWrap) {
  EXPECT_EQ(Scalar::fromInt(-1, DType::UInt8).toInt(), 255);
  EXPECT_EQ(Scalar::fromInt(200, DType::Int8).toInt(), -56);
  EXPECT_EQ(Scalar::fromInt(0x18000, DType::Int16).toInt(), -32768);
  EXPECT_EQ(Scalar::fromInt(0x100000005, DType::Int32).toInt(), 5);
}

TEST(Scalar, AnythingButZeroIsTrue) {
  EXPECT_EQ(Scalar::fromInt(256, DType::Bool).toInt(), 1);
  EXPECT_EQ(Scalar::fromFloat(0.25, DType::Bool).toInt(), 1);
  EXPECT_EQ(Scalar::fromFloat(notANumber, DType::Bool).toInt(), 1);
  EXPECT_EQ(Scalar::fromFloat(-0.0, DType::Bool).toInt(), 0);
}

TEST(Scalar, FloatsTruncateAndThenWrap) {
  EXPECT_EQ(Scalar::fromFloat(-2.9, DType::Int32).toInt(), -2);
  EXPECT_EQ(Scalar::fromFloat(300.5, DType::Int8).toInt(), 44);
  EXPECT_EQ(Scalar::fromFloat(0x1p32 + 7, DType::UInt8).toInt(), 7);
  EXPECT_EQ(Scalar::fromFloat(0x1p32 + 7, DType::Int8).toInt(), 0);
}

TEST(Scalar, FloatsOutOfRangeGiveTheLowestInteger) {
  for (double value : {notANumber, infinity, -infinity, 0x1p63}) {
    EXPECT_EQ(Scalar::fromFloat(value, DType::Int64).toInt(), INT64_MIN);
    EXPECT_EQ(Scalar::fromFloat(value, DType::Int32).toInt(), INT32_MIN);
  }
}

TEST(Scalar, IntegersRoundOnceToFloat32) {
  int64_t justAboveATie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  EXPECT_EQ(Scalar::fromInt(justAboveATie, DType::Float32).toFloat(), 0x1p60 + 0x1p37);
}

TEST(Scalar, HalvesHaveTheirStandardEncodings) {
  EXPECT_EQ(fromBits(0x0001, DType::Float16).toFloat(), 0x1p-24);
  EXPECT_EQ(fromBits(0x0400, DType::Float16).toFloat(), 0x1p-14);
  EXPECT_EQ(fromBits(0xbe00, DType::Float16).toFloat(), -1.5);
  EXPECT_EQ(fromBits(0x7bff, DType::Float16).toFloat(), 65504);
  EXPECT_EQ(fromBits(0xbfc0, DType::BFloat16).toFloat(), -1.5);
  EXPECT_EQ(Scalar::fromFloat(65519, DType::Float16).toFloat(), 65504);
  EXPECT_EQ(Scalar::fromFloat(65520, DType::Float16).toFloat(), infinity);
  EXPECT_EQ(Scalar::fromFloat(-1e300, DType::BFloat16).toFloat(), -infinity);
  EXPECT_TRUE(std::isnan(Scalar::fromFloat(notANumber, DType::Float16).toFloat()));
  EXPECT_TRUE(std::isnan(Scalar::fromFloat(notANumber, DType::BFloat16).toFloat()));
}

TEST(Scalar, EveryHalfRoundTripsAndTiesGoToEven) {
  for (DType dtype : {DType::Float16, DType::BFloat16}) {
    for (uint32_t bits = 0; bits < 0xffff; ++bits) {
      double value = fromBits(bits, dtype).toFloat();
      double next = fromBits(bits + 1, dtype).toFloat();
      if (std::isnan(value))
        continue;
      ASSERT_EQ(Scalar::fromFloat(value, dtype).bits(), bits);
      if (!std::isfinite(next))
        continue;
      ASSERT_EQ(Scalar::fromFloat((value + next) / 2, dtype).bits(), bits + bits % 2);
    }
  }
}

TEST(Scalar, StoresOnlyItsOwnBytesAtAnyAlignment) {
  for (DType dtype : allDTypes) {
    std::array<uint8_t, 10> memory{};
    memory.fill(0xaa);
    Scalar value = Scalar::fromInt(-3, dtype);
    value.store(&memory[1]);
    EXPECT_EQ(Scalar::load(&memory[1], dtype), value);
    EXPECT_EQ(memory[0], 0xaa);
    EXPECT_EQ(memory[1 + byteSize(dtype)], 0xaa);
  }
}

TEST(Scalar, EqualityIsIdentity) {
  EXPECT_EQ(Scalar::fromInt(-1, DType::Int16).bits(), 0xffffU);
  EXPECT_EQ(Scalar::fromFloat(notANumber), Scalar::fromFloat(notANumber));
  EXPECT_NE(Scalar::fromFloat(0.0), Scalar::fromFloat(-0.0));
  EXPECT_NE(Scalar::fromInt(1), Scalar::fromInt(1, DType::Int32));
}

} // namespace
} // namespace fusejit::test
