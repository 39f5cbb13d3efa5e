#pragma once

#include "fusejit/Ops/Abstract.h"
#include "fusejit/Ops/Native.h"
#include "fusejit/Transforms/Specialize.h"

// The values of a running program, and their ways in and out.

namespace fusejit {

/// A constant of the model, which nothing may change.
Abstract liveConstant(const Datum &datum);

/// A caller's arguments, of the form that `patterns` give. The tensors are borrowed, and one that
/// is passed twice is one object.
std::vector<Abstract> liveArguments(std::span<const Pattern> patterns,
                                    std::span<const Tensor *const> tensors);

/// What a region's results are made from.
struct ResultSources {
  std::span<const int64_t> symbols;
  std::span<const Abstract *const> arguments;
  std::span<const Tensor> outputs;
  /// The objects made so far.
  std::vector<Abstract> earlier;
};
Abstract liveResult(const Pattern &pattern, ResultSources &sources);

/// A list, a tuple, or a dict of keys and values in turn, which is also what an object becomes.
Datum containerDatum(Type::Kind kind, std::vector<Datum> items);
/// Its tensors are the program's own.
Datum toDatum(const Abstract &value);
/// For the caller: each tensor is contiguous, and is copied unless nothing else can reach it.
Datum handOver(const Abstract &value);

bool isSameView(const TensorView &a, const TensorView &b);

/// An object with a field for each key. Its tensors are copies, which share memory as theirs do.
Abstract newState(const Dict &initial);
/// Gives each borrowed tensor in `value` memory of its own, so that it can outlive the call.
void keepBorrowed(const Abstract &value);

} // namespace fusejit
