#pragma once

#include "fusejit/Support/Error.h"
#include "fusejit/Support/Tensor.h"

#include <gmock/gmock.h>

#include <vector>

namespace fusejit::test {

inline constexpr std::array allDTypes{
    DType::Bool,     DType::UInt8,   DType::UInt16, DType::UInt32, DType::UInt64,
    DType::Int8,     DType::Int16,   DType::Int32,  DType::Int64,  DType::Float16,
    DType::BFloat16, DType::Float32, DType::Float64};

/// A contiguous tensor that counts up from zero.
inline Tensor iota(DType dtype, const Dims &sizes) {
  Tensor tensor = Tensor::empty(dtype, sizes);
  for (int64_t position = 0; position < tensor.numel(); ++position)
    tensor.set(position, Scalar::fromInt(position));
  return tensor;
}

/// The same memory under other sizes and strides, from the element at `offset` on.
inline Tensor restride(Tensor tensor, const Dims &sizes, const Dims &strides, int64_t offset = 0) {
  tensor.data = tensor.as<std::byte>() + offset * byteSize(tensor.dtype);
  tensor.sizes = sizes;
  tensor.strides = strides;
  return tensor;
}

/// The elements in row-major order.
inline std::vector<double> elements(const TensorView &tensor) {
  std::vector<double> values(tensor.numel());
  for (int64_t position = 0; position < tensor.numel(); ++position)
    values[position] = tensor.at(position).toFloat();
  return values;
}

/// Matches a callable that raises an Error whose message contains `text`.
inline auto failsWith(const std::string &text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

} // namespace fusejit::test
