// Latency and throughput beside ONNX Runtime, with callers that each send their next request as
// soon as they have an answer. bench/peers/serving.py runs it.

#include "OnnxRuntime.h"

#include "fusejit/Driver/Module.h"
#include "fusejit/Support/Check.h"
#include "fusejit/Support/TensorFile.h"

#include <algorithm>
#include <cmath>
#include <thread>

namespace fusejit::bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

constexpr int threads = 2;
constexpr int rounds = 4;
constexpr auto roundLength = 400ms;

struct Engine {
  std::function<void()> call;
  std::vector<double> latencies;
  Microseconds elapsed{};

  void serve(int callers) {
    // Lets the other engine's threads stop spinning.
    std::this_thread::sleep_for(100ms);
    call();
    std::vector<std::vector<double>> own(callers);
    Clock::time_point start = Clock::now();
    std::vector<std::jthread> running;
    running.reserve(callers);
    for (std::vector<double> &times : own)
      running.emplace_back([&] {
        for (Clock::time_point begin = Clock::now(); begin < start + roundLength;
             begin = Clock::now()) {
          call();
          times.push_back(Microseconds(Clock::now() - begin).count());
        }
      });
    running.clear();
    elapsed += Clock::now() - start;
    for (const std::vector<double> &times : own)
      latencies.append_range(times);
  }

  /// The median and the 99th percentile of the latency, and the requests in a second.
  std::array<double, 3> figures() {
    std::ranges::sort(latencies);
    return {latencies[latencies.size() / 2], latencies[latencies.size() * 99 / 100],
            static_cast<double>(latencies.size()) / elapsed.count() * 1e6};
  }
};

void requireAgreement(const Tensor &ours, const float *theirs) {
  double largest = 0;
  double error = 0;
  for (int64_t i = 0; i < ours.numel(); ++i) {
    largest = std::max<double>(largest, std::abs(theirs[i]));
    error = std::max<double>(error, std::abs(ours.as<float>()[i] - theirs[i]));
  }
  if (!(error <= 1e-4 * largest))
    fail("the results differ by {}", error);
}

void compare(const std::string &library, const std::string &model, std::span<char *> inputFiles) {
  Module module = Module::load(model, {.threads = threads});
  OnnxRuntime peer(library, model, threads);
  for (const char *file : inputFiles) {
    std::array inputs{readNpy(file)};
    auto callPeer = [&, input = module.parameters()[0].name, output = module.outputs()[0].name] {
      return peer.run(input, inputs[0], output);
    };
    requireAgreement(module.run(inputs)[0], callPeer().get());
    for (int callers : {1, 2, 4}) {
      std::array engines{Engine{[&] { module.run(inputs); }}, Engine{callPeer}};
      for (int round = 0; round < rounds; ++round)
        for (Engine &engine : engines)
          engine.serve(callers);
      auto [median, tail, rate] = engines[0].figures();
      auto [peerMedian, peerTail, peerRate] = engines[1].figures();
      fmt::print("batch {:2}, {} callers: median {:9.1f} us {:5.2f}x, p99 {:9.1f} us {:5.2f}x, "
                 "{:9.1f}/s {:5.2f}x\n",
                 inputs[0].sizes[0], callers, median, peerMedian / median, tail, peerTail / tail,
                 rate, rate / peerRate);
    }
  }
}

} // namespace
} // namespace fusejit::bench

int main(int argc, char **argv) {
  try {
    if (argc < 4)
      fusejit::fail("usage: fusejit-serving LIBONNXRUNTIME MODEL.onnx INPUT.npy...");
    fusejit::bench::compare(argv[1], argv[2], {argv + 3, argv + argc});
    return 0;
  } catch (const std::exception &error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
