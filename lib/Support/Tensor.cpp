#include "fusejit/Support/Tensor.h"

#include "fusejit/Support/Allocator.h"
#include "fusejit/Support/Check.h"
#include "fusejit/Support/WeightArena.h"

#include <fmt/ranges.h>

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace fusejit {
namespace {

void checkRank(size_t rank) {
  if (rank > maxRank) [[unlikely]]
    fail("a tensor has {} dimensions; the limit is {}", rank, maxRank);
}

/// From this size on, glibc maps every allocation afresh, and small page faults cost several times
/// what writing the tensor does. Below it, freed memory is reused and huge pages gain nothing.
constexpr size_t freshlyMappedBytes = 32 << 20;

/// Only a hint, so a refusal does not matter.
void adviseHugePages(void *data, size_t bytes) {
  if (std::align(hugePageBytes, 0, data, bytes))
    madvise(data, bytes - bytes % hugePageBytes, MADV_HUGEPAGE);
}

/// Null for malloc.
thread_local const std::shared_ptr<const Allocator> *hostAllocator = nullptr;

[[noreturn]] void failToAllocate(const TensorView &tensor, size_t bytes) {
  fail("out of memory: cannot allocate {} bytes for {}", bytes, describe(tensor));
}

void allocateOnHost(Tensor &tensor, size_t bytes,
                    const std::shared_ptr<const Allocator> &allocator) {
  tensor.data = allocator->allocate(bytes);
  if (!tensor.data)
    failToAllocate(tensor, bytes);
  tensor.owner = {tensor.data, [allocator, bytes](void *data) { allocator->free(data, bytes); }};
}

/// Places a tensor's elements behind a shared_ptr's control block, so both take one allocation.
/// It aligns by hand because aligned_alloc bypasses malloc's per-thread cache.
template <typename ControlBlock>
struct ElementAllocator {
  using value_type = ControlBlock;

  /// Receives the address of the elements. Only allocate() uses it.
  TensorView *tensor;
  size_t bytes;

  ElementAllocator(TensorView *tensor, size_t bytes) : tensor(tensor), bytes(bytes) {}
  template <typename Other>
  ElementAllocator(const ElementAllocator<Other> &other)
      : tensor(other.tensor), bytes(other.bytes) {}

  ControlBlock *allocate(size_t count) {
    size_t space = bytes + tensorAlignment;
    auto *block = static_cast<ControlBlock *>(std::malloc(count * sizeof(ControlBlock) + space));
    if (!block) [[unlikely]]
      failToAllocate(*tensor, bytes);
    void *elements = block + count;
    tensor->data = std::align(tensorAlignment, bytes, elements, space);
    return block;
  }
  void deallocate(ControlBlock *block, size_t /*count*/) { std::free(block); }
  friend bool operator==(const ElementAllocator &, const ElementAllocator &) { return true; }
};

std::byte *addressOf(const TensorView &tensor, int64_t position) {
  require(position >= 0 && position < tensor.numel(), "a position lies within its tensor");
  int64_t offset = 0;
  for (size_t dim = tensor.rank(); dim-- > 0;) {
    offset += position % tensor.sizes[dim] * tensor.strides[dim];
    position /= tensor.sizes[dim];
  }
  return tensor.as<std::byte>() + offset * byteSize(tensor.dtype);
}

/// Copies the dimensions from `dim` on. A constant element size makes each memcpy one move.
template <int64_t ElementSize>
void copyDimensions(const TensorView &from, const TensorView &to, size_t dim,
                    const std::byte *source, std::byte *destination) {
  int64_t size = from.sizes[dim];
  int64_t sourceStep = from.strides[dim] * ElementSize;
  int64_t destinationStep = to.strides[dim] * ElementSize;
  if (dim + 1 < from.rank()) {
    for (int64_t i = 0; i < size; ++i)
      copyDimensions<ElementSize>(from, to, dim + 1, source + i * sourceStep,
                                  destination + i * destinationStep);
  } else if (sourceStep == ElementSize && destinationStep == ElementSize) {
    std::memcpy(destination, source, size * ElementSize);
  } else {
    for (int64_t i = 0; i < size; ++i)
      std::memcpy(destination + i * destinationStep, source + i * sourceStep, ElementSize);
  }
}

} // namespace

Dims::Dims(std::span<const int64_t> values) : count(values.size()) {
  checkRank(count);
  std::ranges::copy(values, items.begin());
}

Dims Dims::zeros(size_t rank) {
  checkRank(rank);
  Dims result;
  result.count = rank;
  return result;
}

void Dims::append(int64_t value) {
  checkRank(count + 1);
  items[count++] = value;
}

bool operator==(const Dims &a, const Dims &b) {
  // A plain loop: for so few items it beats the call to memcmp that std::equal makes.
  if (a.count != b.count)
    return false;
  for (size_t dim = 0; dim < a.count; ++dim)
    if (a[dim] != b[dim])
      return false;
  return true;
}

Dims contiguousStrides(const Dims &sizes) {
  Dims strides = Dims::zeros(sizes.size());
  // Unsigned, because the other sizes of an empty tensor may multiply to anything.
  uint64_t stride = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    strides[dim] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(sizes[dim], 1);
  }
  return strides;
}

int64_t checkedByteSize(DType dtype, const Dims &sizes) {
  int64_t extent = byteSize(dtype);
  bool isEmpty = false;
  for (int64_t size : sizes) {
    if (size < 0) [[unlikely]]
      fail("{} has a negative size", describe(TensorView{nullptr, dtype, sizes}));
    isEmpty |= size == 0;
    // Zeros are left out, so that the strides of an empty tensor are in range too.
    if (__builtin_mul_overflow(extent, std::max<int64_t>(size, 1), &extent)) [[unlikely]]
      fail("{} is too large", describe(TensorView{nullptr, dtype, sizes}));
  }
  return isEmpty ? 0 : extent;
}

int64_t TensorView::numel() const {
  uint64_t count = 1;
  for (int64_t size : sizes)
    count *= size;
  return static_cast<int64_t>(count);
}

bool TensorView::isContiguous() const {
  uint64_t denseStride = 1;
  bool isDense = true;
  for (size_t dim = rank(); dim-- > 0;) {
    isDense &= sizes[dim] == 1 || static_cast<uint64_t>(strides[dim]) == denseStride;
    denseStride *= sizes[dim];
  }
  return isDense || denseStride == 0;
}

std::pair<char *, char *> TensorView::extent() const {
  std::pair ends(as<char>(), as<char>() + byteSize(dtype));
  for (size_t dim = 0; dim < rank(); ++dim)
    (strides[dim] < 0 ? ends.first : ends.second) +=
        (sizes[dim] - 1) * strides[dim] * byteSize(dtype);
  return ends;
}

Scalar TensorView::at(int64_t position) const {
  return Scalar::load(addressOf(*this, position), dtype);
}

void TensorView::set(int64_t position, Scalar value) const {
  value.cast(dtype).store(addressOf(*this, position));
}

AllocatorScope::AllocatorScope(const std::shared_ptr<const Allocator> &allocator)
    : outer(std::exchange(hostAllocator, allocator ? &allocator : nullptr)) {}

AllocatorScope::~AllocatorScope() { hostAllocator = outer; }

std::shared_ptr<const Allocator> AllocatorScope::current() {
  return hostAllocator ? *hostAllocator : nullptr;
}

Tensor Tensor::empty(DType dtype, const Dims &sizes) {
  auto bytes = static_cast<size_t>(checkedByteSize(dtype, sizes));
  Tensor tensor = borrow(nullptr, dtype, sizes);
  if (hostAllocator) [[unlikely]] {
    allocateOnHost(tensor, std::max<size_t>(bytes, 1), *hostAllocator);
    return tensor;
  }
  auto block = std::allocate_shared<std::byte>(ElementAllocator<std::byte>(&tensor, bytes));
  tensor.owner = std::shared_ptr<void>(std::move(block), tensor.data);
  if (bytes >= freshlyMappedBytes) [[unlikely]]
    adviseHugePages(tensor.data, bytes);
  return tensor;
}

Tensor Tensor::zeros(DType dtype, const Dims &sizes) {
  Tensor tensor = empty(dtype, sizes);
  std::memset(tensor.data, 0, checkedByteSize(dtype, sizes));
  return tensor;
}

Tensor Tensor::borrow(void *data, DType dtype, const Dims &sizes) {
  return {{data, dtype, sizes, contiguousStrides(sizes)}, nullptr};
}

Tensor Tensor::scalar(Scalar value) {
  Tensor tensor = empty(value.dtype(), {});
  value.store(tensor.data);
  return tensor;
}

Tensor Tensor::contiguous() const {
  if (isContiguous())
    return *this;
  Tensor copy = empty(dtype, sizes);
  copyElements(*this, copy);
  return copy;
}

void copyElements(const TensorView &from, const TensorView &to) {
  require(from.dtype == to.dtype && from.sizes == to.sizes,
          "a copy's source and destination have equal dtype and sizes");
  int64_t count = from.numel();
  if (count == 0)
    return;
  int64_t elementSize = byteSize(from.dtype);
  if (from.isContiguous() && to.isContiguous()) {
    std::memcpy(to.data, from.data, count * elementSize);
    return;
  }
  auto *copy = elementSize == 1   ? copyDimensions<1>
               : elementSize == 2 ? copyDimensions<2>
               : elementSize == 4 ? copyDimensions<4>
                                  : copyDimensions<8>;
  copy(from, to, 0, from.as<std::byte>(), to.as<std::byte>());
}

std::string describe(const TensorView &tensor) {
  return fmt::format("{}[{}]", toString(tensor.dtype), fmt::join(tensor.sizes, ", "));
}

} // namespace fusejit
