#include "fusejit.h"

#include "Driver/AllocationCounter.h"

#include <gmock/gmock.h>

#include <csignal>

namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

#define EXPECT_OK(call) EXPECT_EQ(call, FUSEJIT_OK) << fusejit_last_error()
#define EXPECT_FAILS(call, status, message)                                                        \
  EXPECT_EQ(call, status);                                                                         \
  EXPECT_THAT(fusejit_last_error(), HasSubstr(message))

constexpr std::string_view square = R"(graph(%x : Float(3)):
  %y : Tensor = aten::mul(%x, %x)
  return (%y))";

struct Floats {
  std::vector<float> values;
  int64_t size = std::ssize(values);
  DLTensor tensor{values.data(), {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &size};
};

/// Calls a function that stores its result through its last argument.
template <typename Result, typename Function, typename... Arguments>
Result get(Function function, Arguments... arguments) {
  Result result;
  EXPECT_OK(function(arguments..., &result));
  return result;
}

const fusejit_value *item(const fusejit_value *value, size_t index) {
  return get<const fusejit_value *>(fusejit_get_item, value, index);
}

const fusejit_value *find(const fusejit_value *value, const char *key) {
  return get<const fusejit_value *>(fusejit_find_item, value, key);
}

std::string textOf(const fusejit_value *value) {
  const char *text = nullptr;
  size_t size = 0;
  EXPECT_OK(fusejit_get_string(value, &text, &size));
  return {text, size};
}

std::vector<float> floatsOf(const fusejit_value *value) {
  auto tensor = get<DLTensor>(fusejit_get_tensor, value);
  auto *data = static_cast<float *>(tensor.data);
  return {data, data + tensor.shape[0]};
}

class CApi : public testing::Test {
protected:
  ~CApi() override {
    fusejit_free_module(module);
    std::ranges::for_each(values, fusejit_free_value);
  }

  fusejit_status load(std::string_view text) {
    fusejit_free_module(module);
    return fusejit_load_bytes(text.data(), text.size(), nullptr, &options, &module);
  }
  fusejit_status run(const fusejit_call_options *limits = nullptr) {
    return fusejit_run_into(module, &x.tensor, 1, &y.tensor, 1, limits);
  }
  template <typename Function, typename... Arguments>
  const fusejit_value *make(Function function, Arguments... arguments) {
    return values.emplace_back(get<fusejit_value *>(function, arguments...));
  }

  fusejit_options options = FUSEJIT_INIT(fusejit_options);
  fusejit_module *module = nullptr;
  std::vector<fusejit_value *> values;
  Floats x{{1, 2, 3}}, y{{0, 0, 0}};
};

TEST_F(CApi, RunsIntoTheCallersBuffersWithoutAllocating) {
  EXPECT_OK(load(square));
  fusejit_call_options limits{sizeof limits, INT64_MAX, [](void *) { return false; }};
  for (int warming = 0; warming < 2; ++warming)
    EXPECT_OK(run(&limits));
  int64_t before = fusejit::test::allocationCount();
  EXPECT_OK(run(&limits));
  EXPECT_EQ(fusejit::test::allocationCount(), before);
  EXPECT_THAT(y.values, ElementsAre(1, 4, 9));
}

TEST_F(CApi, PassesEveryKindOfValueByName) {
  EXPECT_OK(load(R"(graph(%a : (NoneType, bool, int, float, str), %b : Dict(str, Tensor[])):
    return (%b, %a))"));
  std::array scalars{make(fusejit_make_none), make(fusejit_make_bool, true),
                     make(fusejit_make_int, -7), make(fusejit_make_float, 0.5),
                     make(fusejit_make_string, "key", 3)};
  const fusejit_value *tensor = make(fusejit_borrow_tensor, &x.tensor, true);
  const fusejit_value *list = make(fusejit_make_list, &tensor, 1);
  std::array inputs{make(fusejit_make_dict, &scalars[4], &list, 1),
                    make(fusejit_make_tuple, scalars.data(), scalars.size())};
  std::array names{"b", "a"};
  auto *outputs = make(fusejit_call_by_name, module, names.data(), inputs.data(), 2, nullptr);

  EXPECT_EQ(textOf(get<const fusejit_value *>(fusejit_get_key, outputs, 1)), "output.1");
  EXPECT_EQ(floatsOf(item(find(item(outputs, 0), "key"), 0)), x.values);
  const fusejit_value *tuple = item(outputs, 1);
  EXPECT_EQ(get<size_t>(fusejit_get_count, tuple), 5);
  EXPECT_EQ(get<fusejit_kind>(fusejit_get_kind, item(tuple, 0)), FUSEJIT_NONE);
  EXPECT_TRUE(get<bool>(fusejit_get_bool, item(tuple, 1)));
  EXPECT_EQ(get<int64_t>(fusejit_get_int, item(tuple, 2)), -7);
  EXPECT_EQ(get<double>(fusejit_get_float, item(tuple, 3)), 0.5);
  const fusejit_value *past = nullptr;
  EXPECT_FAILS(fusejit_get_item(tuple, 5, &past), FUSEJIT_INVALID_ARGUMENT, "past the 5 items");
  EXPECT_FAILS(fusejit_get_key(tuple, 0, &past), FUSEJIT_INVALID_ARGUMENT, "not a dict");
}

TEST_F(CApi, DescribesMethodsAndSignatures) {
  EXPECT_OK(load(square));
  EXPECT_EQ(textOf(item(make(fusejit_methods, module), 0)), "forward");
  const fusejit_value *input = find(make(fusejit_inputs, module), "x");
  EXPECT_EQ(textOf(find(input, "dtype")), "float32");
  EXPECT_EQ(get<int64_t>(fusejit_get_int, item(find(input, "sizes"), 0)), 3);

  auto *forward = get<fusejit_module *>(fusejit_method, module, "forward");
  fusejit_free_module(module);
  EXPECT_FAILS(fusejit_method(forward, "step", &module), FUSEJIT_ERROR, "step");
  EXPECT_EQ(module, nullptr);
  EXPECT_OK(fusejit_with_new_state(forward, &module));
  fusejit_free_module(forward);
  EXPECT_OK(run());
}

TEST_F(CApi, StrictModeServesDynamicDimensionsAfterPrepare) {
  fusejit_dynamic_dimension rows{"x", 0};
  options.dynamic_dimensions = &rows;
  options.dynamic_dimension_count = 1;
  options.strict = true;
  EXPECT_OK(load(square));
  EXPECT_OK(fusejit_prepare(module, nullptr, 0, nullptr));
  x.size = y.size = 2;
  EXPECT_OK(run());
  EXPECT_THAT(y.values, ElementsAre(1, 4, 0));
  x.tensor.dtype.code = y.tensor.dtype.code = kDLInt;
  EXPECT_EQ(run(), FUSEJIT_ERROR);
  fusejit_stats stats = FUSEJIT_INIT(fusejit_stats);
  EXPECT_OK(fusejit_get_stats(module, &stats));
  EXPECT_EQ(stats.compiles, 1);
}

TEST_F(CApi, StopsAtADeadlineOrWhenCancelled) {
  EXPECT_OK(load(square));
  fusejit_call_options limits{sizeof limits, 1};
  EXPECT_FAILS(run(&limits), FUSEJIT_CANCELLED, "deadline");
  limits = {sizeof limits, 0, [](void *context) { return context != nullptr; }, this};
  EXPECT_FAILS(run(&limits), FUSEJIT_CANCELLED, "cancelled");
}

TEST_F(CApi, AHostOpMayCallAnotherModuleOrFail) {
  EXPECT_OK(load(square));
  fusejit_module *inner = std::exchange(module, nullptr);
  auto callback = [](void *context, const fusejit_value *const *arguments, size_t,
                     fusejit_value **result) {
    if (floatsOf(arguments[0])[0] < 0)
      return fusejit_fail("x is negative");
    auto input = get<DLTensor>(fusejit_get_tensor, arguments[0]);
    EXPECT_OK(fusejit_make_tensor(input.dtype, input.shape, input.ndim, result));
    auto output = get<DLTensor>(fusejit_get_tensor, *result);
    return fusejit_run_into(static_cast<fusejit_module *>(context), &input, 1, &output, 1, nullptr);
  };
  fusejit_host_op op{"my::square(Tensor x) -> Tensor", callback, inner};
  options.host_ops = &op;
  options.host_op_count = 1;
  EXPECT_OK(load(R"(graph(%x : Tensor):
    %squared : Tensor = my::square(%x)
    %y : Tensor = aten::add(%squared, %x)
    return (%y))"));
  EXPECT_OK(run());
  EXPECT_THAT(y.values, ElementsAre(2, 6, 12));
  x.values[0] = -1;
  EXPECT_FAILS(run(), FUSEJIT_ERROR, "x is negative");
  fusejit_free_module(inner);
}

TEST_F(CApi, UsesTheHostsThreadsAndMemory) {
  static int tasks = 0;
  static size_t held = 0;
  fusejit_executor executor{4, [](void *, int count, void (*task)(void *, int), void *argument) {
                              for (int n = 0; n < count; ++n, ++tasks)
                                task(argument, n);
                            }};
  fusejit_allocator allocator{[](void *, size_t bytes) {
                                held += bytes;
                                return operator new(bytes, std::align_val_t{64});
                              },
                              [](void *, void *data, size_t bytes) {
                                held -= bytes;
                                operator delete(data, std::align_val_t{64});
                              }};
  options.executor = &executor;
  options.allocator = &allocator;
  EXPECT_OK(load(square));
  Floats many{std::vector<float>(1 << 20, 3)};
  const fusejit_value *input = make(fusejit_borrow_tensor, &many.tensor, true);
  auto *output = get<fusejit_value *>(fusejit_call, module, &input, 1, nullptr);
  auto *managed = get<DLManagedTensor *>(fusejit_to_dlpack, output);
  fusejit_free_value(output);
  fusejit_free_module(std::exchange(module, nullptr));
  EXPECT_GT(tasks, 1);
  EXPECT_GE(held, 4 << 20);

  EXPECT_OK(fusejit_from_dlpack(managed, &output));
  EXPECT_THAT(floatsOf(output), Each(9));
  fusejit_free_value(output);
  EXPECT_EQ(held, 0);
}

TEST_F(CApi, RefusesBadArguments) {
  constexpr fusejit_status invalid = FUSEJIT_INVALID_ARGUMENT;
  EXPECT_FAILS(run(), invalid, "fusejit_run_into: module is null");
  EXPECT_FAILS(fusejit_load(nullptr, nullptr, &module), invalid, "path is null");
  EXPECT_FAILS(fusejit_load("absent.pt", nullptr, nullptr), invalid, "result is null");
  EXPECT_FAILS(fusejit_load("absent.pt", nullptr, &module), FUSEJIT_ERROR, "absent.pt");
  EXPECT_FAILS(load(""), FUSEJIT_ERROR, "empty");
  EXPECT_OK(load(square));
  const fusejit_value *null = nullptr;
  EXPECT_FAILS(fusejit_prepare(module, &null, 1, nullptr), invalid, "examples[0] is null");

  int64_t negative = -1;
  for (const auto &damage : std::vector<std::function<void(DLTensor &)>>{
           [](auto &t) { t.data = nullptr; }, [](auto &t) { t.shape = nullptr; },
           [](auto &t) { t.ndim = -1; }, [](auto &t) { t.ndim = 13; },
           [](auto &t) { t.byte_offset = 1; }, [](auto &t) { t.dtype.lanes = 4; },
           [](auto &t) { t.device.device_type = kDLCUDA; },
           [&](auto &t) { t.shape = &negative; }}) {
    DLTensor input = x.tensor;
    damage(input);
    EXPECT_FAILS(fusejit_run_into(module, &input, 1, &y.tensor, 1, nullptr), invalid, "inputs[0]");
  }
  y.size = 2;
  EXPECT_FAILS(run(), FUSEJIT_ERROR, "output 0 must be float32[3]");
}

TEST_F(CApi, TakesStructsOfOtherVersions) {
  options.target = "past the end of an older struct";
  options.struct_size = offsetof(fusejit_options, target);
  EXPECT_OK(load(square));
  struct {
    fusejit_call_options known{sizeof known + sizeof(int64_t)};
    int64_t added = 0;
  } newer;
  EXPECT_OK(run(&newer.known));
  newer.added = 1;
  EXPECT_FAILS(run(&newer.known), FUSEJIT_INVALID_ARGUMENT, "lacks");
  newer.known.struct_size = 0;
  EXPECT_FAILS(run(&newer.known), FUSEJIT_INVALID_ARGUMENT, "struct_size");
}

TEST_F(CApi, PrintsNothingAndHandlesNoSignal) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  options.threads = 1000;
  EXPECT_OK(load(square));
  EXPECT_OK(run());
  EXPECT_EQ(load("graph(%x"), FUSEJIT_ERROR);
  EXPECT_EQ(testing::internal::GetCapturedStderr() + testing::internal::GetCapturedStdout(), "");
  for (int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGUSR1, SIGUSR2, SIGILL, SIGABRT}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    EXPECT_THAT(action.sa_handler, testing::AnyOf(SIG_DFL, SIG_IGN)) << number;
  }
}

} // namespace
