#pragma once

#include "fusejit/Support/Tensor.h"

#include <optional>
#include <random>

namespace fusejit::cli {

/// How to draw a random tensor.
struct TensorSpec {
  /// Uniform from `low` up to, but not including, `high`.
  struct Range {
    Scalar low;
    Scalar high;
  };

  DType dtype;
  Dims sizes;
  /// Without one, floats are standard normal, and the rest are 0 or 1: valid as a mask or an index.
  std::optional<Range> range;
};

/// Parses text such as `float32[1,128]` or `int64[1,16]:0..1000`. Gives nothing unless the text
/// opens with a dtype and a bracket; what is malformed after that is an Error.
std::optional<TensorSpec> parseTensorSpec(std::string_view text);

Tensor randomTensor(const TensorSpec &spec, std::mt19937_64 &generator);

} // namespace fusejit::cli
