#pragma once

#include "fusejit/IR/Graph.h"

// Native ops are C++ loops over tensors, for what a loop nest cannot express: sorting, scattering,
// and results whose sizes depend on elements. One body serves as a step of a plan, between plans,
// and for folding constants.

namespace fusejit {

/// Where a native op's body gets its results and its threads from.
class NativeCall {
public:
  /// Calls a task for each number below a count, on up to `threads` threads.
  using RunTasks = std::function<void(int, const std::function<void(int)> &)>;

  /// The next result, contiguous and uninitialised.
  Tensor result(DType dtype, const Dims &sizes);
  /// The next result, which starts as `self`: the very tensor for an in-place op, or else a copy.
  Tensor update(const Tensor &self);
  /// Covers [0, count) with calls of `range(begin, end)`, which run at once if that pays. An item
  /// takes about `cost` simple operations.
  void parallel(int64_t count, int64_t cost,
                const std::function<void(int64_t, int64_t)> &range) const;

  int threads = 1;
  RunTasks runTasks;
  bool inPlace = false;
  /// A plan puts its own memory here beforehand.
  std::vector<Tensor> results;
  size_t resultsTaken = 0;
};

using NativeBody = std::function<void(NativeCall &, std::span<const Datum>)>;

/// How an argument becomes a parameter of a native body. Numbers and zero-dimensional tensors
/// convert to one another.
template <typename T>
struct FromDatum {
  static T convert(const Datum &argument);
};

template <typename T>
struct FromDatum<std::optional<T>> {
  static std::optional<T> convert(const Datum &argument) {
    return argument.is<None>() ? std::nullopt : std::optional(FromDatum<T>::convert(argument));
  }
};

template <typename T>
struct FromDatum<std::vector<T>> {
  static std::vector<T> convert(const Datum &argument) {
    if (!argument.is<List>() && !argument.is<Tuple>())
      return {FromDatum<T>::convert(argument)};
    std::vector<T> items;
    for (const Datum &item :
         argument.is<List>() ? argument.get<List>().items : argument.get<Tuple>().items)
      items.push_back(FromDatum<T>::convert(item));
    return items;
  }
};

#define FUSEJIT_CONVERSION(T)                                                                      \
  template <>                                                                                      \
  T FromDatum<T>::convert(const Datum &argument);
FUSEJIT_CONVERSION(Tensor)
FUSEJIT_CONVERSION(Scalar)
FUSEJIT_CONVERSION(int64_t)
FUSEJIT_CONVERSION(double)
FUSEJIT_CONVERSION(bool)
FUSEJIT_CONVERSION(std::string)
#undef FUSEJIT_CONVERSION

template <typename... Parameters>
NativeBody adaptNative(std::function<void(NativeCall &, Parameters...)> body) {
  return [body = std::move(body)](NativeCall &call, std::span<const Datum> arguments) {
    [&]<size_t... Position>(std::index_sequence<Position...>) {
      body(call, FromDatum<std::remove_cvref_t<Parameters>>::convert(arguments[Position])...);
    }(std::index_sequence_for<Parameters...>());
  };
}

/// What runs a prim::Native node, given its inputs.
std::function<void(NativeCall &, std::span<const Tensor>)> nativeBodyOf(const Node &node);

Tensor copyOf(const Tensor &tensor);
/// Whether the ranges of bytes that they span intersect.
bool mayOverlap(const TensorView &a, const TensorView &b);
/// An Error unless an op may write to the tensor.
void requireWritable(const Tensor &target);

} // namespace fusejit
