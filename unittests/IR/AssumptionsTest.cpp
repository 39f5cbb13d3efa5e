#include "fusejit/IR/Assumptions.h"

#include <gmock/gmock.h>

namespace fusejit {
namespace {

using testing::ElementsAre;

class AssumptionsTest : public testing::Test {
protected:
  std::vector<std::string> guards() const {
    std::vector<std::string> texts;
    std::ranges::transform(assumptions.guards(), std::back_inserter(texts), &Guard::str);
    return texts;
  }

  const Index s0{Variable{Variable::Kind::Size, 0}};
  const Index s1{Variable{Variable::Kind::Size, 1}};
  const Index t2{Variable{Variable::Kind::Signed, 2}};
  Assumptions assumptions{{8, 8, 3}};
};

TEST_F(AssumptionsTest, ProofsAndHintsRecordNothing) {
  EXPECT_TRUE(assumptions.equal(s0 + s1, s1 + s0));
  EXPECT_FALSE(assumptions.equal(s0 + 1, 0));
  EXPECT_FALSE(assumptions.equal(2, 3));
  EXPECT_TRUE(assumptions.lessEqual(0, s0));
  EXPECT_FALSE(assumptions.less(s0 + s1, s0));
  EXPECT_EQ(assumptions.pin(5), 5);
  EXPECT_EQ(assumptions.hint(s0 * t2), 24);
  EXPECT_THAT(guards(), ElementsAre());
}

TEST_F(AssumptionsTest, OtherAnswersComeFromHintsUnderGuards) {
  EXPECT_TRUE(assumptions.equal(s0, s1));
  EXPECT_FALSE(assumptions.equal(s0, 1));
  EXPECT_TRUE(assumptions.less(0, s0));
  EXPECT_TRUE(assumptions.lessEqual(0, t2));
  EXPECT_FALSE(assumptions.lessEqual(s0, 4));
  EXPECT_EQ(assumptions.pin(t2 * 2), 6);
  EXPECT_THAT(guards(),
              ElementsAre("s0 == s1", "s0 != 1", "1 <= s0", "0 <= t2", "5 <= s0", "t2*2 == 6"));
}

TEST_F(AssumptionsTest, RepeatedQuestionsShareAGuard) {
  assumptions.equal(s0, 8);
  assumptions.equal(s0, 8);
  assumptions.pin(s0);
  EXPECT_THAT(guards(), ElementsAre("s0 == 8"));
}

TEST_F(AssumptionsTest, GuardsHoldExactlyWhereTheAnswerIsTheSame) {
  for (int64_t hint = 3; hint <= 5; ++hint) {
    Assumptions asked({hint});
    bool equal = asked.equal(s0, 4);
    bool less = asked.less(s0, 4);
    ASSERT_EQ(asked.guards().size(), 2U);
    for (int64_t size = 0; size < 8; ++size) {
      EXPECT_EQ(asked.guards()[0].holds({&size, 1}), (size == 4) == equal);
      EXPECT_EQ(asked.guards()[1].holds({&size, 1}), (size < 4) == less);
    }
  }
}

} // namespace
} // namespace fusejit
