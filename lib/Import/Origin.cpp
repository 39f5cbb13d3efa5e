#include "Origin.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace fusejit {

void Origin::record(std::string_view bytes) const {
  provenance.digest = XXH3_64bits_withSeed(bytes.data(), bytes.size(), provenance.digest);
}

void Origin::record(const Tensor &tensor) const {
  record(describe(tensor));
  record(std::string_view(tensor.as<char>(), checkedByteSize(tensor.dtype, tensor.sizes)));
}

} // namespace fusejit
