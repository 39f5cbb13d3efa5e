#pragma once

#include "Signature.h"

#include "fusejit/Driver/Module.h"

namespace fusejit {

/// The sizes of a method's inputs that its file or its caller declares to vary.
class DynamicSizes {
public:
  DynamicSizes() = default;
  /// Takes those of `requested` that name one of the function's inputs.
  DynamicSizes(const Function &function, std::span<const DynamicDimension> requested);

  /// By their positions in a call's numbers: each such size, where symbol n is dimension n. An int
  /// that may vary is its own value.
  std::map<size_t, Index> findIn(const Signature &call) const;
  /// The numbers of that call if the dimensions had `values`.
  std::vector<int64_t> numbersWith(const Signature &call, std::span<const int64_t> values) const;

  /// For each dimension, a value that is no special case: not 1, and not that of another.
  std::vector<int64_t> typical() const;
  /// The values that may need plans of their own: each mix of typical and smallest ones.
  std::vector<std::vector<int64_t>> corners() const;
  /// Zeros, for each input whose shape the file records.
  std::vector<Datum> exampleInputs() const;

private:
  struct Varying {
    Dimension dimension;
    /// Whether it is some input's first, as a batch is.
    bool leads = false;
  };
  Index dimensionNamed(const std::string &name, size_t position);
  void nameSizes(Type &type);
  Datum exampleOf(const Type &type, const std::string &name) const;

  std::vector<Argument> arguments;
  std::vector<Varying> dimensions;
  bool isDeclared = false;
  /// The caller's, by input and dimension.
  std::map<std::pair<size_t, size_t>, Index> requestedSizes;
};

} // namespace fusejit
