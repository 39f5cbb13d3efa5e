// Compiled code against the evaluator. Each --gtest_random_seed tries other programs, so
// `--gtest_shuffle --gtest_repeat=100` is a long run.

#include "RandomProgram.h"
#include "Compiled.h"

#include "fusejit/IR/Evaluator.h"
#include "fusejit/IR/Text.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace fusejit::testing {
namespace {

constexpr uint64_t programsPerTest = 150;

void expectEqual(std::span<const Tensor> actual, std::span<const Tensor> expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t output = 0; output < actual.size(); ++output) {
    ASSERT_EQ(actual[output].sizes, expected[output].sizes);
    for (int64_t i = 0; i < actual[output].numel(); ++i)
      ASSERT_EQ(actual[output].at(i).toFloat(), expected[output].at(i).toFloat())
          << "output " << output << ", element " << i;
  }
}

void checkProgram(uint64_t seed, size_t symbolCount) {
  Random random(seed);
  auto drawSymbols = [&](int64_t lowest) {
    std::vector<int64_t> symbols(symbolCount);
    for (int64_t &symbol : symbols)
      symbol = lowest + static_cast<int64_t>(random() % (random() % 4 ? 6 : 24));
    return symbols;
  };
  std::vector<int64_t> symbols = drawSymbols(2);
  Assumptions assumptions(symbols);
  std::unique_ptr<Graph> original = randomProgram(random, assumptions);
  std::unique_ptr<Graph> optimized = original->clone();
  Target target = hostTargets()[random() % hostTargets().size()];
  SCOPED_TRACE(fmt::format("seed {} on {}:\n{}", seed, target.name, print(*original)));
  Compiled compiled(*optimized, target, assumptions, 2);
  SCOPED_TRACE(print(*optimized));
  for (size_t call = 0; call <= symbolCount; ++call, symbols = drawSymbols(0)) {
    auto tooLarge = [&](const Node *node) {
      return product(node->output()->sizes()).evaluate(symbols) > 50'000;
    };
    if (!std::ranges::all_of(assumptions.guards(),
                             [&](const Guard &g) { return g.holds(symbols); }) ||
        (call > 0 && std::ranges::any_of(original->nodes(), tooLarge)))
      continue;
    SCOPED_TRACE("symbols " + toString(Indices(symbols.begin(), symbols.end())));
    std::vector<Tensor> inputs;
    for (const Value *input : original->inputs())
      inputs.push_back(randomTensor(random, input->type, symbols));
    expectEqual(compiled.run(inputs, symbols), evaluate(*original, inputs, symbols));
  }
}

void checkPrograms(size_t symbolCount) {
  uint64_t round = GTEST_FLAG_GET(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed() : 0;
  for (uint64_t i = 0; i < programsPerTest && !::testing::Test::HasFailure(); ++i)
    ASSERT_NO_THROW(checkProgram(round * programsPerTest + i, symbolCount)) << "program " << i;
}

TEST(RandomPrograms, WithConstantSizes) { checkPrograms(0); }
TEST(RandomPrograms, WithSymbolicSizes) { checkPrograms(2); }

} // namespace
} // namespace fusejit::testing
