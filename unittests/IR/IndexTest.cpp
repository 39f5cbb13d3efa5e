#include "fusejit/IR/Index.h"

#include "Support/Fixtures.h"

#include <random>

namespace fusejit {

static void PrintTo(const Index &index, std::ostream *out) { *out << index.str(); }

namespace {

using enum Variable::Kind;
using test::failsWith;

Index coordinate(int id, const Index &extent) { return {Variable{Coordinate, id}, extent}; }

const Index s0(Variable{Size, 0});
const Index s1(Variable{Size, 1});
const Index t2(Variable{Signed, 2});
const Index row = coordinate(0, 6);
const Index column = coordinate(1, 4);

TEST(IndexTest, EqualPolynomialsHaveOneForm) {
  const std::pair<Index, Index> cases[] = {
      {s0 + s1, s1 + s0},    {s0 * s1, s1 * s0},         {(s0 + 1) * (s0 - 1), s0 * s0 - 1},
      {s0 + s0 - s0 * 2, 0}, {min(s0, s1), min(s1, s0)}, {row, coordinate(0, 100)}};
  for (const auto &[a, b] : cases) {
    EXPECT_EQ(a, b);
    EXPECT_EQ(a.hash(), b.hash());
  }
  EXPECT_TRUE((s0 - s0).isConstant());
  EXPECT_NE(s0, s1);
  EXPECT_NE(s0, coordinate(0, 6));
  EXPECT_NE(floorDiv(s0, 2), mod(s0, 2));
}

TEST(IndexTest, PrintsWithPythonsPrecedence) {
  EXPECT_EQ(Index().str(), "0");
  EXPECT_EQ(Index(INT64_MIN).str(), "-9223372036854775808");
  EXPECT_EQ((3 - s0 + s1 * s0 * 2).str(), "s0*s1*2 - s0 + 3");
  EXPECT_EQ(floorDiv(s0 + 1, 4).str(), "(s0 + 1) // 4");
  EXPECT_EQ((-floorDiv(s0, 4)).str(), "-(s0 // 4)");
  EXPECT_EQ((s1 - mod(s0, 4)).str(), "s1 - s0 % 4");
  EXPECT_EQ((mod(s0, s1 * 2) * 3).str(), "(s0 % (s1*2))*3");
  EXPECT_EQ(toString({max(t2, 0), 384}), "[max(t2, 0), 384]");
}

TEST(IndexTest, ConstantsRoundDown) {
  EXPECT_EQ(floorDiv(-7, 2), -4);
  EXPECT_EQ(mod(-7, 2), 1);
  EXPECT_EQ(ceilDiv(7, 2), 4);
  EXPECT_EQ(ceilDiv(-7, 2), -3);
  EXPECT_EQ(floorDiv(7, 0), 0);
  EXPECT_EQ(mod(s0, 0), 0);
}

TEST(IndexTest, MultiplesLeaveADivision) {
  EXPECT_EQ(floorDiv(s0 * 8 + t2 + 9, 4), s0 * 2 + 2 + floorDiv(t2 + 1, 4));
  EXPECT_EQ(mod(s0 * 8 + t2 + 9, 4), mod(t2 + 1, 4));
  EXPECT_EQ(floorDiv(s0 * s1 + s0, s1 + 1), s0);
}

TEST(IndexTest, RangesRemoveADivision) {
  EXPECT_EQ(floorDiv(row * 4 + column, 4), row);
  EXPECT_EQ(mod(row * 4 + column, 4), column);
  EXPECT_EQ(floorDiv(row * s0 + coordinate(1, s0), s0), row);
  EXPECT_EQ(floorDiv(row * s0 - 1, s0), row - 1);
  EXPECT_EQ(mod(row * s0 - 1, s0), s0 - 1);
  EXPECT_EQ(floorDiv(column + 1, 4).str(), "(d1 + 1) // 4");
}

TEST(IndexTest, CommonFactorsShrinkADivision) {
  EXPECT_EQ(floorDiv(row * 4 + column, 8), floorDiv(row, 2));
  EXPECT_EQ(mod(row * 4 + column, 8), mod(row, 2) * 4 + column);
}

TEST(IndexTest, NestedDivisionsMerge) {
  EXPECT_EQ(floorDiv(floorDiv(s0, 2), 3), floorDiv(s0, 6));
  EXPECT_EQ(mod(mod(s0, 6), 3), mod(s0, 3));
  EXPECT_EQ(mod(mod(s0, 6), 4).str(), "(s0 % 6) % 4");
}

TEST(IndexTest, RangesDecideExtrema) {
  EXPECT_EQ(min(row, 5), row);
  EXPECT_EQ(max(row, 5), 5);
  EXPECT_EQ(max(s0, 0), s0);
  EXPECT_EQ(min(coordinate(0, s0), s0), coordinate(0, s0));
  EXPECT_EQ(min(row, 4).str(), "min(d0, 4)");
}

TEST(IndexTest, ExactDivisionLeavesNothing) {
  EXPECT_EQ(exactDiv(s0 * s1 * 6, s1 * 2), s0 * 3);
  EXPECT_EQ(exactDiv(s0 * s0 - 1, s0 + 1), s0 - 1);
  EXPECT_EQ(exactDiv(s0 * 6 + 1, 2), std::nullopt);
  EXPECT_EQ(exactDiv(0, 0), std::nullopt);
}

TEST(IndexTest, LimitsTheTermsOfAProduct) {
  Index sum = 0;
  for (int id = 0; id < 200; ++id)
    sum = sum + Index(Variable{Size, id});
  EXPECT_THAT([&] { return sum * sum; }, failsWith("more than 16384 terms"));
}

TEST(IndexTest, BoundsAreInTermsOfSymbols) {
  EXPECT_EQ(lowerBound(row * 4 - column), Index(-3));
  EXPECT_EQ(upperBound(row * 4 - column), Index(20));
  EXPECT_EQ(upperBound(row * s0 + coordinate(1, s0)), s0 * 6 - 1);
  EXPECT_EQ(upperBound(floorDiv(row, 2)), Index(2));
  Index unbounded(Variable{Loop, 0});
  EXPECT_EQ(upperBound(unbounded), std::nullopt);
  EXPECT_EQ(upperBound(min(unbounded, 7)), Index(7));
  EXPECT_EQ(upperBound(row * t2), std::nullopt);
  EXPECT_TRUE(provablyNonNegative(s0 * s1 + mod(t2, 3)));
  EXPECT_FALSE(provablyNonNegative(s0 - 1));
  EXPECT_FALSE(provablyNonNegative(t2));
}

TEST(IndexTest, FindsVariablesAndTheirSteps) {
  Index index = row * s0 * 2 + floorDiv(column, 2) + s0;
  EXPECT_THAT(index.variables(),
              testing::ElementsAre(*row.asVariable(), *column.asVariable(), *s0.asVariable()));
  EXPECT_EQ(index.coefficient(*row.asVariable()), s0 * 2);
  EXPECT_EQ(index.coefficient(*s1.asVariable()), Index(0));
  EXPECT_EQ(index.coefficient(*column.asVariable()), std::nullopt);
  EXPECT_EQ((row * row).coefficient(*row.asVariable()), std::nullopt);
  EXPECT_FALSE((row + 1).asVariable());
}

TEST(IndexTest, SubstitutesAllAtOnceAndSimplifies) {
  auto exchange = [](Variable variable) { return std::optional(variable.id == 0 ? s1 : s0); };
  EXPECT_EQ((s0 - s1 * 2).substitute(exchange), s1 - s0 * 2);
  EXPECT_EQ(floorDiv(s0, 4).substitute(*s0.asVariable(), row * 4 + column), row);
}

TEST(IndexTest, ReshapingThereAndBackCancels) {
  for (const Indices &sizes : {Indices{3, 1, 4, 5}, Indices{s0, s1, 8}}) {
    Index position = coordinate(0, product(sizes));
    EXPECT_EQ(linearize(delinearize(position, sizes), contiguousStrides(sizes)), position);
  }
  EXPECT_EQ(delinearize(row * 4 + column, {6, 4}), (Indices{row, column}));
}

TEST(IndexTest, OverflowIsAnError) {
  auto overflows = failsWith("overflows 64 bits");
  EXPECT_THAT([] { return Index(INT64_MAX) + 1; }, overflows);
  EXPECT_THAT([] { return -Index(INT64_MIN); }, overflows);
  EXPECT_THAT([] { return floorDiv(INT64_MIN, -1); }, overflows);
  EXPECT_THAT([] { return s0 * INT64_MAX * 2; }, overflows);
  EXPECT_THAT([] { return (s0 * s0).evaluate(std::array{int64_t{1} << 32}); }, overflows);
}

/// Builds random expressions, and beside each its plain arithmetic at several points.
class RandomExpressions {
public:
  static constexpr size_t points = 24;
  struct Expression {
    Index index;
    std::array<int64_t, points> values;
  };

  RandomExpressions() {
    addVariable(s0, [&](size_t) { return between(1, 6); });
    addVariable(s1, [&](size_t) { return between(0, 9); });
    addVariable(t2, [&](size_t) { return between(-9, 9); });
    addVariable(coordinate(3, s0), [&](size_t at) { return between(0, assignments[at][0] - 1); });
    addVariable(coordinate(4, 4), [&](size_t) { return between(0, 3); });
    addVariable(coordinate(5, 12), [&](size_t) { return between(0, 11); });
  }

  Expression next(int depth) {
    if (depth == 0)
      return between(0, 3) == 0 ? constant(between(-8, 8)) : variables[between(0, 5)];
    Expression a = next(depth - 1);
    switch (between(0, 9)) {
    case 0:
      return combine(a, next(depth - 1), std::minus());
    case 1:
      return combine(a, next(0), std::multiplies());
    case 2:
      return combine(a, divisor(), std::multiplies());
    case 3:
    case 4:
      return combine(a, divisor(), floorDiv, roundDown);
    case 5:
      return combine(a, divisor(), mod,
                     [](int64_t x, int64_t y) { return x - roundDown(x, y) * y; });
    case 6:
      return combine(a, next(depth - 1), min, std::ranges::min);
    case 7:
      return combine(a, next(depth - 1), max, std::ranges::max);
    default:
      return combine(a, next(depth - 1), std::plus());
    }
  }

  /// The value of each variable at each point.
  std::array<std::vector<int64_t>, points> assignments;

private:
  static int64_t roundDown(int64_t a, int64_t b) { return a / b - (a % b < 0); }
  int64_t between(int64_t low, int64_t high) { return low + random() % (high - low + 1); }

  void addVariable(const Index &index, const auto &valueAt) {
    Expression &variable = variables.emplace_back(Expression{index});
    for (size_t at = 0; at < points; ++at)
      variable.values[at] = assignments[at].emplace_back(valueAt(at));
  }

  static Expression constant(int64_t value) {
    Expression result{value};
    result.values.fill(value);
    return result;
  }

  /// Always positive.
  Expression divisor() {
    Expression factor = constant(std::array{1, 2, 3, 4, 8, 12}[between(0, 5)]);
    switch (between(0, 4)) {
    case 0:
      return combine(variables[0], factor, std::multiplies());
    case 1:
      return combine(variables[1], factor, std::plus());
    default:
      return factor;
    }
  }

  static Expression combine(const Expression &a, const Expression &b, auto symbolic, auto plain) {
    Expression result{symbolic(a.index, b.index)};
    std::ranges::transform(a.values, b.values, result.values.begin(), plain);
    return result;
  }
  static Expression combine(const Expression &a, const Expression &b, auto operation) {
    return combine(a, b, operation, operation);
  }

  std::mt19937_64 random{1};
  std::vector<Expression> variables;
};

TEST(IndexTest, SimplifyingKeepsValuesAndBoundsHold) {
  RandomExpressions expressions;
  for (int round = 0; round < 5000; ++round) {
    auto [index, values] = expressions.next(1 + round % 4);
    SCOPED_TRACE(index.str());
    Index cancelled = cancelDivisions(index);
    Index lowest = lowerBound(index).value_or(INT64_MIN);
    Index highest = upperBound(index).value_or(INT64_MAX);
    int64_t floor = provablyNonNegative(index) ? 0 : INT64_MIN;
    for (size_t at = 0; at < values.size(); ++at) {
      const std::vector<int64_t> &point = expressions.assignments[at];
      ASSERT_EQ(index.evaluate(point), values[at]);
      ASSERT_EQ(cancelled.evaluate(point), values[at]);
      ASSERT_LE(std::max(floor, lowest.evaluate(point)), values[at]);
      ASSERT_GE(highest.evaluate(point), values[at]);
    }
  }
}

} // namespace
} // namespace fusejit
