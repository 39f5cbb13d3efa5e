#include "Machine.h"

#include "fusejit/Support/Tensor.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>

namespace fusejit::bench {
namespace {

#if defined(__AVX512F__)
constexpr int64_t vectorBytes = 64;
#elif defined(__AVX__)
constexpr int64_t vectorBytes = 32;
#else
constexpr int64_t vectorBytes = 16;
#endif
using Vector [[gnu::vector_size(vectorBytes)]] = float;
constexpr int64_t lanes = vectorBytes / sizeof(float);

/// Enough to cover the latency of every FMA unit, and few enough to stay in registers.
constexpr int chains = vectorBytes == 32 ? 12 : 24;

/// The rate of the fastest of several runs, each of which does `work`.
template <typename Body>
double bestRate(double work, Body body) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> best = Clock::duration::max();
  for (int run = 0; run < 7; ++run) {
    Clock::time_point begin = Clock::now();
    body();
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - begin);
  }
  return work / best.count();
}

[[gnu::noinline]] float multiplyAndAdd(float seed, int64_t steps) {
  Vector factor = Vector{} + seed;
  Vector sums[chains];
  for (int chain = 0; chain < chains; ++chain)
    sums[chain] = factor * static_cast<float>(chain);
  for (int64_t step = 0; step < steps; ++step)
#pragma GCC unroll 24
    for (Vector &sum : sums)
      sum = sum * factor + factor;
  Vector total{};
  for (Vector sum : sums)
    total += sum;
  benchmark::DoNotOptimize(total);
  return total[0];
}

} // namespace

double measureFmaPeak() {
  constexpr int64_t steps = 200'000;
  return bestRate(2.0 * lanes * chains * steps, [] {
    float seed = 0.5F;
    benchmark::DoNotOptimize(seed);
    benchmark::DoNotOptimize(multiplyAndAdd(seed, steps));
  });
}

double measureBandwidth(int64_t footprint) {
  constexpr int64_t bytesPerRun = 32 << 20;
  int64_t count = std::max<int64_t>(footprint / (2 * vectorBytes), 1);
  int64_t passBytes = 2 * count * vectorBytes;
  int64_t passes = std::max<int64_t>(bytesPerRun / passBytes, 1);
  Tensor buffers = Tensor::empty(DType::Float32, {2, count, lanes});
  auto *source = buffers.as<Vector>();
  Vector *destination = source + count;
  std::fill_n(buffers.as<float>(), buffers.numel(), 1.0F);
  return bestRate(static_cast<double>(passes * passBytes), [=] {
    for (int64_t pass = 0; pass < passes; ++pass) {
      // Negating keeps the compiler from calling memcpy, which may bypass the caches.
      for (int64_t index = 0; index < count; ++index)
        destination[index] = -source[index];
      benchmark::ClobberMemory();
    }
  });
}

} // namespace fusejit::bench
