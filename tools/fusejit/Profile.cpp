#include "Profile.h"

#include "PrintText.h"
#include "fusejit/Support/BinaryFile.h"
#include "fusejit/Support/Check.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <mutex>
#include <thread>

namespace fusejit::cli {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;
constexpr size_t mostCalls = 1000;

struct Event {
  StepRecord step;
  std::thread::id thread;
};

std::vector<Event> record(const Module &module, std::span<const Datum> inputs) {
  std::mutex mutex;
  std::vector<Event> events;
  module.call(inputs, {.onStep = [&](StepRecord step) {
                std::scoped_lock lock(mutex);
                events.push_back({std::move(step), std::this_thread::get_id()});
              }});
  return events;
}

/// One step of a plan, which a loop may run many times in a call.
struct Row {
  StepRecord step;
  std::vector<double> totals;
  int64_t runs = 0, flops = 0, bytes = 0;
  double median = 0;
};

} // namespace

void reportProfile(const Module &module, std::span<const Datum> inputs, Seconds budget) {
  std::map<const void *, Row> steps;
  size_t calls = 0;
  for (Seconds spent{}; calls == 0 || (spent < budget && calls < mostCalls); ++calls)
    spent += timeOf([&] {
      for (const auto &[step, thread] : record(module, inputs)) {
        Row &row = steps.try_emplace(step.identity, step).first->second;
        row.totals.resize(calls + 1);
        row.totals[calls] += Microseconds(step.end - step.begin).count();
        ++row.runs;
        row.flops += step.flops;
        row.bytes += step.bytes;
      }
    });
  std::vector<Row> rows;
  double total = 0;
  for (auto &[identity, row] : steps) {
    std::ranges::sort(row.totals);
    total += row.median = row.totals[row.totals.size() / 2];
    rows.push_back(std::move(row));
  }
  std::ranges::sort(rows, std::greater(), &Row::median);
  fmt::print("\n{:>10} {:>6} {:>5} {:>8} {:>7}  {}\n", "us", "share", "runs", "GFLOP/s", "GB/s",
             "step");
  for (const Row &row : rows) {
    auto perCall = [&](int64_t sum) {
      return static_cast<double>(sum) / static_cast<double>(calls);
    };
    printText(stdout, "{:>10.2f} {:>5.1f}% {:>5.0f} {:>8.1f} {:>7.1f}  {} -> {}\n", row.median,
              100 * row.median / total, perCall(row.runs), perCall(row.flops) / row.median / 1e3,
              perCall(row.bytes) / row.median / 1e3, row.step.name, row.step.output);
    for (const std::string &place : row.step.places)
      printText(stdout, "{:44}{}\n", "", place);
  }
}

void writeTrace(const Module &module, std::span<const Datum> inputs, const std::string &path) {
  auto start = std::chrono::steady_clock::now();
  std::map<std::thread::id, size_t> threads;
  nlohmann::json events = nlohmann::json::array();
  for (const auto &[step, thread] : record(module, inputs))
    events.push_back({{"name", step.name},
                      {"ph", "X"},
                      {"pid", 0},
                      {"tid", threads.emplace(thread, threads.size()).first->second},
                      {"ts", Microseconds(step.begin - start).count()},
                      {"dur", Microseconds(step.end - step.begin).count()},
                      {"args",
                       {{"output", step.output},
                        {"from", step.places},
                        {"flops", step.flops},
                        {"bytes", step.bytes}}}});
  withPlace(path, [&] {
    BinaryWriter writer(path);
    writer.writeBytes(nlohmann::json{{"traceEvents", events}}.dump(
        -1, ' ', false, nlohmann::json::error_handler_t::replace));
    writer.commit();
  });
}

} // namespace fusejit::cli
