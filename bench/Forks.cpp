// Two forks, each a long chain of products too small to share between threads. So a second thread
// helps only as far as the forks overlap.

#include "Harness.h"

#include <fmt/format.h>

#include <chrono>

namespace fusejit::bench {
namespace {

constexpr std::string_view forks = R"(graph(%h : Tensor, %w : Tensor, %trips : int):
  %first : Future(Tensor) = prim::fork_0(%h, %w, %trips)
  %second : Future(Tensor) = prim::fork_1(%h, %w, %trips)
  %a : Tensor = aten::wait(%first)
  %b : Tensor = aten::wait(%second)
  %sum : Tensor = aten::add(%a, %b)
  return (%sum)
)";

constexpr std::string_view chain =
    R"(with prim::fork_{} = graph(%h : Tensor, %w : Tensor, %trips : int):
  %true : bool = prim::Constant[value=1]()
  %last : Tensor = prim::Loop(%trips, %true, %h)
    block0(%i : int, %state : Tensor):
      %product : Tensor = aten::matmul(%state, %w)
      %next : Tensor = aten::tanh(%product)
      -> (%true, %next)
  return (%last)
)";

void twoForks(benchmark::State &state) {
  std::string text = std::string(forks) + fmt::format(chain, 0) + fmt::format(chain, 1);
  std::array modules{loadText(text, {}, 1), loadText(text, {}, 2)};
  std::vector<Datum> inputs{randomTensor({12, 128}), randomTensor({128, 128}), state.range(0)};
  std::array<std::chrono::duration<double, std::micro>, 2> elapsed{};
  for (const Module &module : modules)
    module.call(inputs);
  for ([[maybe_unused]] auto iteration : state)
    for (size_t i = 0; i < modules.size(); ++i) {
      auto begin = std::chrono::steady_clock::now();
      modules[i].call(inputs);
      elapsed[i] += std::chrono::steady_clock::now() - begin;
    }
  state.counters["1 thread us"] = {elapsed[0].count(), benchmark::Counter::kAvgIterations};
  state.counters["2 threads us"] = {elapsed[1].count(), benchmark::Counter::kAvgIterations};
  state.counters["speed-up"] = elapsed[0] / elapsed[1];
}

BENCHMARK(twoForks)->ArgName("trips")->Arg(100)->Arg(2000)->UseRealTime();

} // namespace
} // namespace fusejit::bench
