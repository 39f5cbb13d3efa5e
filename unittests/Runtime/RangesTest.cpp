#include "fusejit/Runtime/Ranges.h"

#include "Support/Fixtures.h"

namespace fusejit {
namespace {

using test::failsWith;
using testing::ElementsAre;

template <typename Range>
concept Writable = requires(Range range) {
  range[0] = TensorView();
  range.front() = TensorView();
  range.back() = TensorView();
  *range.begin() = TensorView();
};
template <typename Range>
concept Skippable = requires(Range range) { range.skip(1); };

static_assert(std::ranges::forward_range<InputRange> && std::ranges::forward_range<OutputRange>);
static_assert(std::is_trivially_copyable_v<InputRange> &&
              std::is_trivially_copyable_v<OutputRange>);
static_assert(std::is_same_v<std::ranges::range_reference_t<InputRange>, const TensorView &>);
static_assert(!Writable<InputRange> && Writable<OutputRange>);
static_assert(Skippable<InputRange> && !Skippable<OutputRange>);

template <typename Range>
class RangeTest : public testing::Test {
protected:
  /// Which slots the tensors of `tensors` are.
  std::vector<ptrdiff_t> slotsOf(Range tensors) const {
    std::vector<ptrdiff_t> found;
    for (const TensorView &tensor : tensors)
      found.push_back(&tensor - slots.data());
    return found;
  }

  std::array<TensorView, 5> slots;
  const std::array<uint32_t, 4> numbers{3, 0, 3, 4};
  const Range range{slots.data(), numbers};
  const Range none{slots.data(), {}};
};

using Ranges = testing::Types<InputRange, OutputRange>;
TYPED_TEST_SUITE(RangeTest, Ranges);

TYPED_TEST(RangeTest, IteratesOverTheSlotsThemselves) {
  EXPECT_THAT(this->slotsOf(this->range), ElementsAre(3, 0, 3, 4));
  EXPECT_EQ(this->none.begin(), this->none.end());
  auto position = this->range.begin();
  EXPECT_EQ(&*position++, &this->slots[3]);
  EXPECT_EQ(&position->sizes, &this->slots[0].sizes);
  EXPECT_NE(++position, this->range.begin());
}

TYPED_TEST(RangeTest, KnowsItsSize) {
  EXPECT_EQ(this->range.size(), 4U);
  EXPECT_FALSE(this->range.empty());
  EXPECT_EQ(this->none.size(), 0U);
  EXPECT_TRUE(this->none.empty());
}

TYPED_TEST(RangeTest, IndexesFromFrontToBack) {
  EXPECT_EQ(&this->range.front(), &this->slots[3]);
  EXPECT_EQ(&this->range[1], &this->slots[0]);
  EXPECT_EQ(&this->range.back(), &this->slots[4]);
}

TYPED_TEST(RangeTest, AnIndexPastTheEndIsAnError) {
  EXPECT_THAT([&] { this->range[4]; }, failsWith("tensor 4 is out of range for a step with 4"));
  EXPECT_THAT([&] { this->none.front(); }, failsWith("tensor 0 is out of range"));
  EXPECT_THAT([&] { this->none.back(); }, failsWith("tensor -1 is out of range"));
}

using InputRangeTest = RangeTest<InputRange>;

TEST_F(InputRangeTest, SkipsAtEitherEnd) {
  EXPECT_THAT(slotsOf(range.skip(0)), ElementsAre(3, 0, 3, 4));
  EXPECT_THAT(slotsOf(range.skip(1)), ElementsAre(0, 3, 4));
  EXPECT_THAT(slotsOf(range.skip(0, 2)), ElementsAre(3, 0));
  EXPECT_THAT(slotsOf(range.skip(1).skip(1, 1)), ElementsAre(3));
  EXPECT_TRUE(range.skip(4).empty());
  EXPECT_TRUE(range.skip(2, 2).empty());
}

TEST_F(InputRangeTest, ASkipPastTheEndIsAnError) {
  EXPECT_THAT([&] { range.skip(5); }, failsWith("cannot skip 5 and 0 of 4 inputs"));
  EXPECT_THAT([&] { range.skip(0, 5); }, failsWith("cannot skip 0 and 5 of 4 inputs"));
  EXPECT_THAT([&] { range.skip(3, 2); }, failsWith("cannot skip 3 and 2 of 4 inputs"));
  EXPECT_THAT([&] { range.skip(2, SIZE_MAX); }, failsWith("cannot skip"));
  EXPECT_THAT([&] { range.skip(1, 1)[2]; }, failsWith("out of range for a step with 2"));
}

using OutputRangeTest = RangeTest<OutputRange>;

TEST_F(OutputRangeTest, WritesReachTheSlots) {
  for (TensorView &output : range)
    output.dtype = DType::Int8;
  range.back().dtype = DType::Bool;
  EXPECT_EQ(slots[0].dtype, DType::Int8);
  EXPECT_EQ(slots[1].dtype, DType::Float32);
  EXPECT_EQ(slots[4].dtype, DType::Bool);
}

} // namespace
} // namespace fusejit
