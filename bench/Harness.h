#pragma once

#include "fusejit/Driver/Module.h"
#include "fusejit/Support/TensorFile.h"

#include <benchmark/benchmark.h>

namespace fusejit::bench {

/// Standard normal float32 values.
Tensor randomTensor(const Dims &sizes);

/// Loads text IR and its weights by way of a temporary folder.
Module loadText(std::string_view text, std::span<const NamedTensor> weights = {}, int threads = 1);

/// Runs the benchmark's loop into the outputs of an earlier run, and returns the seconds per run.
double timeRuns(benchmark::State &state, const Module &module, std::span<const Tensor> inputs,
                std::span<const Tensor> outputs);

/// Reports a rate and the machine's peak, both in `unit`s a second, and one as a share of the
/// other.
void reportRate(benchmark::State &state, const std::string &unit, double rate, double peak);

} // namespace fusejit::bench
