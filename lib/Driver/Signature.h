#pragma once

#include "fusejit/IR/Program.h"
#include "fusejit/Ops/Abstract.h"
#include "fusejit/Transforms/Specialize.h"

namespace fusejit {

/// A call's arguments, taken apart. Reading a call into a used signature allocates nothing.
struct Signature {
  /// What a plan must match exactly: structure, dtypes, ranks, contiguity, bools and strings.
  std::vector<int64_t> form;
  /// What a plan may treat as symbols: sizes, strides, ints and the bits of floats. Symbol n is
  /// number n.
  std::vector<int64_t> numbers;
  /// The tensors' first elements.
  std::vector<void *> addresses;
  /// A caller's tensors, or a running program's objects as Pattern numbers them.
  std::vector<const Tensor *> tensors;
  std::vector<const Abstract *> objects;
  /// Bit n asks add() to make the elements of the nth tensor part of the signature: a few signed
  /// integers as numbers, and any others as form.
  uint64_t shown = 0;
  static constexpr size_t mostShown = 64;
  /// Whether `shown` is heeded only for tensors whose elements become numbers.
  bool showsOnlyNumbers = false;
  /// The bit of `shown` for the tensor that an op asked to see, or 0 if that would not help.
  uint64_t bitFor(const NeedsRuntime &needs) const {
    return needs.tensor.value_or(mostShown) < mostShown ? uint64_t{1} << *needs.tensor & ~shown : 0;
  }

  void clear();
  /// The lists and dicts that a plan may look into. The others are opaque.
  enum class Open : uint8_t { None, Steady, All };
  /// Adds a value of a running program.
  void add(const Abstract &value, Open open, size_t depth = 0);

  /// Each checks the arguments against the parameters, and fills in defaults.
  void read(std::span<const Argument> parameters, std::span<const Datum> arguments);
  void read(std::span<const Argument> parameters, std::span<const Tensor> arguments);

  /// The arguments, with a symbol for each number that is `symbolic`.
  std::vector<Pattern> patterns(const std::vector<bool> &symbolic) const;
};

/// The value that a result pattern stands for. It moves from `tensors`, in order.
Datum instantiate(const Pattern &pattern, std::span<const int64_t> symbols, Tensor *&tensors);

} // namespace fusejit
