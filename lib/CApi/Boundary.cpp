#include "Boundary.h"

#include "fusejit/Support/Check.h"
#include "fusejit/Support/DLPack.h"

namespace fusejit::capi {
namespace {

thread_local std::string lastMessage;
/// Points into lastMessage, unless there was no memory for that.
thread_local const char *lastError = "";

fusejit_status report(fusejit_status status, const char *message,
                      const char *function = nullptr) noexcept {
  try {
    lastMessage = function ? fmt::format("{}: {}", function, message) : std::string(message);
    lastError = lastMessage.c_str();
  } catch (const std::bad_alloc &) {
    lastError = "out of memory";
  }
  return status;
}

} // namespace

fusejit_status reportException(const char *function) noexcept {
  try {
    throw;
  } catch (const InvalidArgument &error) {
    return report(FUSEJIT_INVALID_ARGUMENT, error.what(), function);
  } catch (const Cancelled &error) {
    return report(FUSEJIT_CANCELLED, error.what());
  } catch (const InternalError &error) {
    return report(FUSEJIT_INTERNAL_ERROR, error.what());
  } catch (const std::bad_alloc &) {
    return report(FUSEJIT_ERROR, "out of memory");
  } catch (const std::exception &error) {
    return report(FUSEJIT_ERROR, error.what());
  } catch (...) {
    return report(FUSEJIT_ERROR, "a callback threw an exception", function);
  }
}

void refuseNull(const char *name) { throw InvalidArgument(fmt::format("{} is null", name)); }

std::vector<Datum> unwrapAll(const fusejit_value *const *values, size_t count, const char *name) {
  std::vector<Datum> all;
  for (const fusejit_value *value : arrayOf(values, count, name)) {
    if (!value)
      throw InvalidArgument(fmt::format("{}[{}] is null", name, all.size()));
    all.push_back(unwrap(value));
  }
  return all;
}

void checkSizedStruct(const void *given, size_t givenSize, size_t knownSize) {
  constexpr size_t largestPlausible = 4096;
  if (givenSize < sizeof(size_t) || givenSize > largestPlausible)
    throw InvalidArgument(
        fmt::format("struct_size is {}; set it to the struct's sizeof", givenSize));
  std::string_view bytes(static_cast<const char *>(given), givenSize);
  if (bytes.find_first_not_of('\0', knownSize) != std::string_view::npos)
    throw InvalidArgument("the struct sets a field that fusejit " FUSEJIT_VERSION " lacks");
}

DType dtypeOf(DLDataType type) {
  if (std::optional<DType> dtype = fromDLPack(type))
    return *dtype;
  throw InvalidArgument(fmt::format("the dtype with code {}, {} bits and {} lanes is not supported",
                                    type.code, type.bits, type.lanes));
}

Dims sizesOf(const int64_t *shape, int rank) {
  if (rank < 0 || std::cmp_greater(rank, maxRank))
    throw InvalidArgument(fmt::format("a tensor has 0 to {} dimensions, not {}", maxRank, rank));
  return Dims(arrayOf(shape, rank, "shape"));
}

void viewInto(const DLTensor &given, TensorView &view) {
  if (given.device.device_type != kDLCPU)
    throw InvalidArgument("the tensor is not on the CPU");
  // A call of a few dozen nanoseconds notices whole Dims being made, so the view is edited in
  // place.
  view.dtype = dtypeOf(given.dtype);
  if (std::cmp_not_equal(given.ndim, view.rank()) || !given.shape)
    view.strides = view.sizes = sizesOf(given.shape, given.ndim);
  int64_t elementBytes = byteSize(view.dtype), count = 1;
  bool isSuspect = false;
  for (size_t dim = view.rank(); dim-- > 0;) {
    view.sizes[dim] = given.shape[dim];
    view.strides[dim] = given.strides ? given.strides[dim] : count;
    isSuspect |= given.shape[dim] < 0 || __builtin_mul_overflow(count, given.shape[dim], &count);
  }
  if (isSuspect || count > INT64_MAX / 8)
    checkedByteSize(view.dtype, view.sizes);
  if (count != 0)
    notNull(given.data, "data");
  uintptr_t address = reinterpret_cast<uintptr_t>(given.data) + given.byte_offset;
  if ((address & (elementBytes - 1)) && count != 0)
    throw InvalidArgument("the data is not aligned to the size of an element");
  view.data = reinterpret_cast<void *>(address);
}

} // namespace fusejit::capi

const char *fusejit_version() { return FUSEJIT_VERSION; }

const char *fusejit_last_error() { return fusejit::capi::lastError; }

fusejit_status fusejit_fail(const char *message) {
  return fusejit::capi::report(FUSEJIT_ERROR, message ? message : "");
}
