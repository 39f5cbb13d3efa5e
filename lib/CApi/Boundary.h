#pragma once

// What every function of the C interface does with its arguments and its failures.

#include "fusejit.h"
#include "fusejit/Driver/Module.h"

#include <algorithm>
#include <cstring>
#include <cxxabi.h>

namespace fusejit::capi {

class InvalidArgument : public Error {
public:
  using Error::Error;
};

/// Turns the exception that is being handled into a status and this thread's message.
fusejit_status reportException(const char *function) noexcept;

template <typename Body>
fusejit_status guarded(const char *function, Body body) {
  try {
    body();
    return FUSEJIT_OK;
  } catch (const abi::__forced_unwind &) {
    // The host is ending this thread. Swallowing that would abort the process.
    throw;
  } catch (...) {
    return reportException(function);
  }
}

[[noreturn]] void refuseNull(const char *name);

template <typename T>
T *notNull(T *pointer, const char *name) {
  if (!pointer)
    refuseNull(name);
  return pointer;
}

template <typename T>
std::span<T> arrayOf(T *items, size_t count, const char *name) {
  return {count == 0 ? items : notNull(items, name), count};
}

// A handle is the address of the C++ object, so a container's items need no handles of their own.
inline const Datum &unwrap(const fusejit_value *value, const char *name = "value") {
  return *reinterpret_cast<const Datum *>(notNull(value, name));
}
inline const Module &unwrap(const fusejit_module *module) {
  return *reinterpret_cast<const Module *>(notNull(module, "module"));
}
inline const fusejit_value *lend(const Datum &datum) {
  return reinterpret_cast<const fusejit_value *>(&datum);
}
std::vector<Datum> unwrapAll(const fusejit_value *const *values, size_t count, const char *name);

/// Stores what `body` returns. After a failure the result is zero.
template <typename Result, typename Body>
fusejit_status give(const char *function, Result *result, Body body) {
  return guarded(function, [&] {
    std::memset(notNull(result, "result"), 0, sizeof(Result));
    *result = body();
  });
}

/// Hands what `body` returns over to the caller, in a new handle.
template <typename Handle, typename Body>
fusejit_status handOver(const char *function, Handle **result, Body body) {
  using Object = std::conditional_t<std::is_same_v<Handle, fusejit_module>, Module, Datum>;
  return give(function, result, [&] { return reinterpret_cast<Handle *>(new Object(body())); });
}

/// Refuses a struct that has no size, or that sets a field which came after this version.
void checkSizedStruct(const void *given, size_t givenSize, size_t knownSize);

/// The fields that an older caller lacks are zero, as all are if `given` is null.
template <typename Struct>
Struct readSizedStruct(const Struct *given) {
  Struct known{};
  if (given) {
    checkSizedStruct(given, given->struct_size, sizeof known);
    std::memcpy(&known, given, std::min(given->struct_size, sizeof known));
  }
  return known;
}

DType dtypeOf(DLDataType type);
Dims sizesOf(const int64_t *shape, int rank);
/// Checks `given`, and makes `view` see its elements.
void viewInto(const DLTensor &given, TensorView &view);

} // namespace fusejit::capi
