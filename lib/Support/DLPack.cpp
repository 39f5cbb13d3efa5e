#include "fusejit/Support/DLPack.h"

namespace fusejit {
namespace {

/// kDLBool, which is newer than Debian 12's DLPack.
constexpr uint8_t boolCode = 6;
/// DLPack's type codes, in the order of DType's enumerators.
constexpr std::array<uint8_t, 13> typeCodes{boolCode,  kDLUInt,  kDLUInt, kDLUInt, kDLUInt,
                                            kDLInt,    kDLInt,   kDLInt,  kDLInt,  kDLFloat,
                                            kDLBfloat, kDLFloat, kDLFloat};

} // namespace

DLDataType toDLPack(DType dtype) {
  return {typeCodes[static_cast<size_t>(dtype)], static_cast<uint8_t>(8 * byteSize(dtype)), 1};
}

std::optional<DType> fromDLPack(DLDataType type) {
  for (size_t index = typeCodes.size(); index-- > 0;) {
    auto dtype = static_cast<DType>(index);
    if (type.code == typeCodes[index] && type.bits == 8 * byteSize(dtype) && type.lanes == 1)
      return dtype;
  }
  return std::nullopt;
}

DLTensor toDLPack(const TensorView &tensor) {
  return {tensor.data,
          {kDLCPU, 0},
          static_cast<int>(tensor.rank()),
          toDLPack(tensor.dtype),
          const_cast<int64_t *>(tensor.sizes.begin()),
          const_cast<int64_t *>(tensor.strides.begin()),
          0};
}

} // namespace fusejit
