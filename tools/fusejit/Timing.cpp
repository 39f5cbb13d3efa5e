#include "Timing.h"

#include <fmt/format.h>

#include <algorithm>

namespace fusejit::cli {
namespace {

constexpr size_t fewestCalls = 5;
constexpr double warmUpShare = 0.1;

std::vector<Seconds> sortedCallTimes(const Module &module, std::span<const Datum> inputs,
                                     Seconds budget, size_t fewest) {
  std::vector<Seconds> times;
  for (Seconds spent{}; spent < budget || times.size() < fewest; spent += times.back())
    times.push_back(timeOf([&] { module.call(inputs); }));
  std::ranges::sort(times);
  return times;
}

void printTime(std::string_view label, Seconds time) {
  double seconds = time.count();
  auto [scale, unit] = seconds >= 1      ? std::pair(1.0, "s")
                       : seconds >= 1e-3 ? std::pair(1e3, "ms")
                                         : std::pair(1e6, "us");
  fmt::print("{:<14}{:>9.2f} {}\n", label, seconds * scale, unit);
}

} // namespace

void reportTimings(const Module &module, std::span<const Datum> inputs, Seconds loadTime,
                   Seconds budget) {
  Seconds firstCall = timeOf([&] { module.call(inputs); });
  printTime("load", loadTime);
  printTime("first result", loadTime + firstCall);

  sortedCallTimes(module, inputs, budget * warmUpShare, 1);
  std::vector<Seconds> times = sortedCallTimes(module, inputs, budget, fewestCalls);
  auto percentile = [&](size_t percent) { return times[times.size() * percent / 100]; };
  fmt::print("{:<14}{:>9}\n", "calls", times.size());
  printTime("min", times.front());
  printTime("median", percentile(50));
  printTime("p90", percentile(90));
  printTime("p99", percentile(99));
}

} // namespace fusejit::cli
