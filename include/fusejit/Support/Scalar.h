#pragma once

#include "fusejit/Support/DType.h"

#include <string>

namespace fusejit {

/// The signed dtype by way of which a float becomes an integer of `dtype`.
constexpr DType truncationType(DType dtype) {
  return byteSize(dtype) <= 2 && dtype != DType::UInt8 ? DType::Int32
         : isSigned(dtype)                             ? dtype
                                                       : DType::Int64;
}

/// One element of any dtype. It always holds a value that its dtype can represent.
class Scalar {
public:
  Scalar() = default;
  /// Converts as PyTorch does on x86-64: integers wrap, floats round to nearest even (to 16 bits
  /// by way of float32), and anything but zero is true.
  static Scalar fromInt(int64_t value, DType dtype = DType::Int64);
  /// Like fromInt. Towards integers it truncates, to truncationType(), and then wraps; NaN and
  /// values out of that range give its lowest value. The upper half of uint64 converts exactly.
  static Scalar fromFloat(double value, DType dtype = DType::Float64);
  /// Reads an element from memory of any alignment.
  static Scalar load(const void *address, DType dtype);

  void store(void *address) const;
  Scalar cast(DType dtype) const;
  DType dtype() const { return type; }
  /// The value of a bool or an integer. The upper half of uint64 wraps to negative numbers.
  int64_t toInt() const { return integer; }
  /// The value of any dtype.
  double toFloat() const {
    return isFloat(type)           ? real
           : type == DType::UInt64 ? static_cast<double>(static_cast<uint64_t>(integer))
                                   : static_cast<double>(integer);
  }
  /// The digits of a bool or an integer.
  std::string decimal() const;
  /// The bytes that store() writes, zero-extended.
  uint64_t bits() const;

  /// Identity, not numeric equality: NaN equals itself and -0.0 differs from 0.0.
  friend bool operator==(const Scalar &a, const Scalar &b) {
    return a.type == b.type && a.bits() == b.bits();
  }

private:
  DType type = DType::Int64;
  int64_t integer = 0;
  double real = 0;
};

} // namespace fusejit
