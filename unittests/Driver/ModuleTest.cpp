#include "TextModules.h"

#include <cstring>
#include <thread>

namespace fusejit {
namespace {

using test::elements;
using test::failsWith;
using test::iota;
using test::loadText;
using test::noise;
using test::restride;
using test::vectorOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Tensors = std::vector<Tensor>;

constexpr std::string_view twoOutputs = R"(graph(%x : Tensor):
  %a = aten::neg(%x)
  %b = aten::add(%x, %x)
  return (%a, %b))";

/// A copy that starts `offset` elements after a cache line does.
Tensor shifted(const Tensor &tensor, int64_t offset) {
  Tensor copy = restride(Tensor::empty(tensor.dtype, {tensor.numel() + offset}), tensor.sizes,
                         tensor.strides, offset);
  copyElements(tensor, copy);
  return copy;
}

void expectSameBits(const Tensors &actual, const Tensors &expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_EQ(actual[i].sizes, expected[i].sizes);
    size_t bytes = checkedByteSize(actual[i].dtype, actual[i].sizes);
    EXPECT_EQ(std::memcmp(actual[i].data, expected[i].data, bytes), 0) << "output " << i;
  }
}

TEST(ModuleTest, ResultsKeepTheirStructure) {
  Module module = loadText(R"(graph(%x : Tensor, %flag : bool):
    %length : int = aten::len(%x)
    %y = aten::neg(%x)
    %list : Tensor[] = prim::ListConstruct(%y, %x)
    return (%list, %length, %flag))");
  for (int64_t length : {2, 3, 4}) {
    auto items = module.call(std::vector<Datum>{iota(DType::Int32, {length}), true});
    const auto &tuple = items.get<Tuple>().items;
    EXPECT_EQ(elements(tuple.at(0).get<List>().items.at(0).get<Tensor>()).back(), 1 - length);
    EXPECT_EQ(elements(tuple.at(0).get<List>().items.at(1).get<Tensor>()).back(), length - 1);
    EXPECT_EQ(tuple.at(1).get<int64_t>(), length);
    EXPECT_TRUE(tuple.at(2).get<bool>());
  }
}

TEST(ModuleTest, ThreadsDoNotChangeTheBits) {
  Module alone = test::loadEncoder(1);
  Module shared = test::loadEncoder(2);
  for (int64_t rows : {301, 257}) {
    Tensors inputs{noise({rows, 256})};
    expectSameBits(shared.run(inputs), alone.run(inputs));
  }
}

TEST(ModuleTest, CallsGoOnWhileOthersCompileExplainAndLoad) {
  Module shared = test::loadEncoder(2);
  std::vector<Datum> first{noise({200, 256})};
  Tensors inputs{first[0].get<Tensor>()};
  Tensors expected = test::loadEncoder(1).run(inputs);
  shared.run(inputs);
  std::array<std::function<void(int)>, 4> jobs{
      [&](int) { expectSameBits(test::loadEncoder(2).run(inputs), expected); },
      [&](int) { EXPECT_THAT(shared.explain(first), testing::HasSubstr("fj::matmul")); },
      [&](int round) {
        // Other strides take another plan, which unpacks the weights and frees them again.
        Tensors strided{test::restride(noise({200, 1024}), {3 + round, 256}, {1024, 1 + round})};
        EXPECT_EQ(shared.run(strided)[0].sizes, Dims({3 + round, 300}));
      },
      [&](int) {
        for (int call = 0; call < 20; ++call)
          expectSameBits(shared.run(inputs), expected);
        EXPECT_GE(shared.statistics().compiles, 1);
      }};
  std::vector<std::jthread> threads;
  threads.reserve(jobs.size());
  for (const auto &job : jobs)
    threads.emplace_back([&job] {
      for (int round = 0; round < 3; ++round)
        job(round);
    });
}

TEST(ModuleTest, ThreadsDoNotChangeTheBitsOfLongSums) {
  constexpr std::string_view text = R"(graph(%x : Tensor):
    %first : int[] = prim::Constant[value=[0]]()
    %total = aten::sum(%x)
    %columns = aten::sum(%x, %first)
    return (%total, %columns))";
  Tensors inputs{noise({4001, 517})};
  expectSameBits(loadText(text, {}, {.threads = 2}).run(inputs),
                 loadText(text, {}, {.threads = 1}).run(inputs));
}

TEST(ModuleTest, AlignmentDoesNotChangeTheBits) {
  Module module = test::loadEncoder(2);
  Tensor x = noise({37, 256});
  Tensors expected = module.run({&x, 1});
  for (int64_t offset : {1, 3, 8, 15}) {
    Tensors outputs{shifted(noise({37, 300}), 16 - offset), shifted(noise({}), offset)};
    module.runInto(Tensors{shifted(x, offset)}, outputs);
    expectSameBits(outputs, expected);
  }
}

TEST(ModuleTest, OutputsAliasNothing) {
  Module module = loadText(R"(graph(%x : Tensor):
    %w : Float(3) = prim::Constant[value=<Tensor>]()
    %view = aten::flatten(%x)
    %folded = aten::abs(%w)
    %y = aten::abs(%x)
    return (%x, %view, %w, %folded, %y, %y))",
                           {{"w", iota(DType::Float32, {3})}});
  Tensor x = iota(DType::Float32, {3});
  Tensors outputs = module.run({&x, 1});
  Tensors again = module.run({&x, 1});
  outputs.append_range(again);
  // Through any alias, a write would show in a later check.
  for (int round = 0; round < 2; ++round, outputs = module.run({&x, 1}))
    for (const Tensor &output : outputs) {
      EXPECT_THAT(elements(output), ElementsAre(0, 1, 2));
      output.set(0, Scalar::fromInt(9));
    }
}

TEST(ModuleTest, RefusesWrongOutputBuffers) {
  Module module = loadText(twoOutputs);
  Tensor memory = iota(DType::Float32, {12});
  auto at = [&](int64_t offset) { return restride(memory, {3}, {1}, offset); };
  Tensors inputs{restride(memory, {3}, {-1}, 2)};
  const std::pair<Tensors, const char *> cases[] = {
      {{at(3)}, "the model has 2 output tensors, but 1 were given"},
      {{at(3), iota(DType::Int32, {3})}, "output 1 must be float32[3], but it is int32[3]"},
      {{noise({4}), at(3)}, "output 0 must be float32[3], but it is float32[4]"},
      {{at(3), restride(memory, {3}, {2}, 6)}, "output 1 must be contiguous memory"},
      {{at(3), Tensor::borrow(nullptr, DType::Float32, {3})}, "output 1 must be contiguous memory"},
      {{at(2), at(6)}, "output 0 overlaps an input"},
      {{at(3), at(5)}, "output 1 overlaps an input or another output"},
  };
  for (const auto &wrong : cases)
    EXPECT_THAT([&] { module.runInto(inputs, wrong.first); }, failsWith(wrong.second));
  module.runInto(inputs, Tensors{at(3), at(6)});
  EXPECT_THAT(elements(memory), ElementsAre(0, 1, 2, -2, -1, 0, 4, 2, 0, 9, 10, 11));
}

TEST(ModuleTest, RefusesWrongInputs) {
  Module module = loadText(twoOutputs);
  Tensor x = iota(DType::Float32, {2});
  const std::pair<std::vector<Datum>, const char *> cases[] = {
      {{}, "model.ir: expected 1 input (x), but got 0"},
      {{x, x}, "expected 1 input (x), but got 2"},
      {{2.5}, "input 'x' must be Tensor, but it is or holds float"},
      {{restride(x, {2}, {})}, "input 'x' is not a valid tensor"},
      {{restride(x, {-2}, {1})}, "input 'x' is not a valid tensor"},
      {{iota(DType::Bool, {2})}, "model.ir: line 2 (aten::neg): "},
  };
  for (const auto &wrong : cases) {
    EXPECT_THAT([&] { module.call(wrong.first); }, failsWith(wrong.second));
    EXPECT_THAT(elements(module.run({&x, 1})[1]), ElementsAre(0, 2));
  }
}

TEST(ModuleTest, AKernelsErrorNamesItsNodeAndLeavesTheModuleUsable) {
  Module module = loadText(R"(graph(%table : Tensor, %ids : Tensor, %divisor : Tensor):
    %zero : int = prim::Constant[value=0]()
    %picked = aten::index_select(%table, %zero, %ids)
    %y = aten::floor_divide(%picked, %divisor)
    return (%y))");
  auto run = [&](int64_t id, int64_t divisor) {
    return elements(module.run(Tensors{iota(DType::Int64, {10}), vectorOf(DType::Int64, {9, id}),
                                       vectorOf(DType::Int64, {3, divisor})})[0]);
  };
  EXPECT_THAT([&] { run(10, 1); }, failsWith("model.ir: line 3 (aten::index_select): index 10 is "
                                             "out of range for a dimension of size 10"));
  EXPECT_THAT([&] { run(INT64_MIN, 1); }, failsWith("index -9223372036854775808 is out of range"));
  EXPECT_THAT([&] { run(1, 0); },
              failsWith("model.ir: line 4 (aten::floor_divide): integer division by zero"));
  EXPECT_THAT(run(7, -2), ElementsAre(3, -4));
  EXPECT_EQ(module.statistics().compiles, 1);
}

TEST(ModuleTest, StepsThatShareAKernelNameTheirOwnPlaces) {
  Module module = loadText(R"(graph(%a : Tensor, %b : Tensor):
    %x = aten::floor_divide(%a, %a)
    %y = aten::floor_divide(%b, %b)
    return (%x, %y))");
  Tensor zero = vectorOf(DType::Int32, {0});
  Tensor one = vectorOf(DType::Int32, {1});
  EXPECT_THAT([&] { module.run(Tensors{zero, one}); }, failsWith("line 2"));
  EXPECT_THAT([&] { module.run(Tensors{one, zero}); }, failsWith("line 3"));
  EXPECT_EQ(module.statistics().kernels, 1);
}

TEST(ModuleTest, AnErrorOnAnyThreadIsReported) {
  Module module = loadText(R"(graph(%table : Tensor, %ids : Tensor):
    %rows = aten::embedding(%table, %ids)
    %y = aten::tanh(%rows)
    return (%y))");
  Tensors inputs{noise({2048, 256}), iota(DType::Int64, {2048})};
  Tensors expected = module.run(inputs);
  for (int64_t position : {0, 2047}) {
    inputs[1].set(position, Scalar::fromInt(5000 + position));
    EXPECT_THAT([&] { module.run(inputs); }, failsWith(fmt::format("index {} ", 5000 + position)));
    inputs[1].set(position, Scalar::fromInt(position));
    expectSameBits(module.run(inputs), expected);
  }
}

TEST(ModuleTest, LoadingRefusesUnknownOpsAndBadOptions) {
  EXPECT_THAT([] { loadText("graph(%x):\n%y = aten::no_such_op(%x)\nreturn (%y)"); },
              failsWith("aten::no_such_op at line 2"));
  EXPECT_THAT([] { loadText(twoOutputs, {}, {.threads = -1}); }, failsWith("number of threads"));
  EXPECT_THAT([] { loadText(twoOutputs, {}, {.target = "sse"}); }, failsWith("sse"));
}

TEST(ModuleTest, ExplainsEveryStageWithoutBuildingAPlan) {
  Module module = loadText(twoOutputs);
  std::vector<Datum> inputs{noise({4})};
  for (const std::string &stage : Module::stages())
    EXPECT_THAT(module.explain(inputs, stage), HasSubstr("add")) << stage;
  EXPECT_THAT(module.explain(inputs, "import"), HasSubstr("aten::neg"));
  EXPECT_THAT(module.explain(inputs, "dce"), testing::Not(HasSubstr("FusionGroup")));
  EXPECT_THAT(module.explain(inputs), HasSubstr("FusionGroup"));
  EXPECT_THAT([&] { module.explain(inputs, "link"); }, failsWith("unknown stage 'link'"));
  EXPECT_EQ(module.statistics().compiles, 0);
}

} // namespace
} // namespace fusejit
