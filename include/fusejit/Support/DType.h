#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace fusejit {

/// Element types. Within a category (bool, unsigned, signed, floating point) they go from narrow to
/// wide.
enum class DType : uint8_t {
  Bool,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64
};

constexpr bool isFloat(DType dtype) { return dtype >= DType::Float16; }
constexpr bool isInteger(DType dtype) { return dtype != DType::Bool && !isFloat(dtype); }
constexpr bool isSigned(DType dtype) { return dtype > DType::UInt64; }
/// Whether PyTorch takes a subscript of this dtype as a mask.
constexpr bool isMaskType(DType dtype) { return dtype <= DType::UInt8; }
/// Whether `dtype` is a 16-bit float. Those are stored, but computed on as float32.
constexpr bool isHalf(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

constexpr int64_t byteSize(DType dtype) {
  switch (dtype) {
  case DType::UInt64:
  case DType::Int64:
  case DType::Float64:
    return 8;
  case DType::UInt32:
  case DType::Int32:
  case DType::Float32:
    return 4;
  case DType::UInt16:
  case DType::Int16:
  case DType::Float16:
  case DType::BFloat16:
    return 2;
  default:
    return 1;
  }
}

/// NumPy's and PyTorch's name, such as "float32".
std::string_view toString(DType dtype);
std::optional<DType> parseDType(std::string_view name);

/// The name of PyTorch's ScalarType, such as "Float", as text IR and storages spell it.
std::string_view scalarTypeName(DType dtype);
std::optional<DType> parseScalarTypeName(std::string_view name);

/// The number of PyTorch's ScalarType, which graphs pass for `dtype` arguments.
int64_t scalarTypeCode(DType dtype);
std::optional<DType> fromScalarTypeCode(int64_t code);

} // namespace fusejit
