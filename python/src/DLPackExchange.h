#pragma once

#include <dlpack/dlpack.h>

// The C interface that DLPack 1.2 gives array libraries. Debian 12's header is older.

namespace fusejit::python::dlpack {

struct Version {
  uint32_t major, minor;
};

struct VersionedTensor {
  Version version;
  void *context;
  void (*deleter)(VersionedTensor *);
  uint64_t flags;
  DLTensor tensor;
};

/// What a type's `__dlpack_c_exchange_api__` points to. Each function gives zero, or else sets a
/// Python error.
struct Exchange {
  Version version;
  const void *older;
  const void *allocate;
  const void *fromObject;
  int (*toObject)(VersionedTensor *tensor, void **object);
  /// May be null. It owns nothing, and its sizes last until the object changes.
  int (*viewObject)(void *object, DLTensor *result);
};

} // namespace fusejit::python::dlpack
