#include "NativeLoops.h"

#include "fusejit/Ops/Arithmetic.h"
#include "fusejit/Support/Check.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace fusejit {
namespace {

uint64_t signBitOf(DType dtype) { return uint64_t{1} << (8 * byteSize(dtype) - 1); }

template <typename From, typename To>
bool convertAs(const Tensor &from, DType fromType, const Tensor &to, DType toType) {
  if (from.dtype != fromType || to.dtype != toType)
    return false;
  std::copy_n(from.as<From>(), from.numel(), to.as<To>());
  return true;
}

} // namespace

void forEachRun(const Dims &sizes, std::initializer_list<Dims> strides,
                const std::function<void(Offsets, int64_t, Offsets)> &visit) {
  struct Loop {
    int64_t count = 1, at = 0;
    Offsets step{};
  };
  // Innermost first.
  std::array<Loop, maxRank + 1> loops;
  size_t depth = 0;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    if (sizes[dim] == 0)
      return;
    if (sizes[dim] == 1)
      continue;
    Offsets step{};
    bool merges = depth > 0;
    for (size_t i = 0; i < strides.size(); ++i) {
      step[i] = strides.begin()[i][dim];
      merges = merges && step[i] == loops[depth - 1].step[i] * loops[depth - 1].count;
    }
    if (merges)
      loops[depth - 1].count *= sizes[dim];
    else
      loops[depth++] = {sizes[dim], 0, step};
  }
  for (Offsets first{};;) {
    visit(first, loops[0].count, loops[0].step);
    size_t level = 1;
    for (; level < depth; ++level) {
      Loop &loop = loops[level];
      bool wraps = ++loop.at == loop.count;
      for (size_t i = 0; i < first.size(); ++i)
        first[i] += loop.step[i] * (wraps ? 1 - loop.count : 1);
      if (!wraps)
        break;
      loop.at = 0;
    }
    if (level >= depth)
      return;
  }
}

int64_t offsetAt(int64_t position, const Dims &sizes, const Dims &strides) {
  int64_t offset = 0;
  for (size_t dim = sizes.size(); dim-- > 1; position /= sizes[dim])
    offset += position % sizes[dim] * strides[dim];
  return sizes.empty() ? 0 : offset + position * strides[0];
}

Rows::Rows(const TensorView &tensor, size_t dim) : others{tensor.data, tensor.dtype} {
  for (size_t i = 0; i < tensor.rank(); ++i)
    if (i == dim) {
      length = tensor.sizes[i];
      step = tensor.strides[i];
    } else {
      count *= tensor.sizes[i];
      others.sizes.append(tensor.sizes[i]);
      others.strides.append(tensor.strides[i]);
    }
}

TensorView Rows::operator[](int64_t row) const {
  int64_t offset = offsetAt(row, others.sizes, others.strides);
  return {others.as<char>() + offset * byteSize(others.dtype), others.dtype, {length}, {step}};
}

Tensor narrowed(Tensor tensor, size_t dim, int64_t begin, int64_t end) {
  tensor.data = tensor.as<char>() + begin * tensor.strides[dim] * byteSize(tensor.dtype);
  tensor.sizes[dim] = end - begin;
  return tensor;
}

Tensor broadcastTo(const Tensor &tensor, const Dims &sizes) {
  Tensor result = tensor;
  result.sizes = sizes;
  result.strides = Dims::zeros(sizes.size());
  for (size_t back = 1; back <= tensor.rank(); ++back) {
    int64_t size = tensor.sizes[tensor.rank() - back];
    if (size == 1)
      continue;
    if (back > sizes.size() || size != sizes[sizes.size() - back])
      fail("shape mismatch: {} cannot be broadcast to {}", describe(tensor), describe(result));
    result.strides[sizes.size() - back] = tensor.strides[tensor.rank() - back];
  }
  return result;
}

std::optional<Dims> broadcastSizes(const Dims &a, const Dims &b) {
  if (a.size() < b.size())
    return broadcastSizes(b, a);
  Dims both = a;
  for (size_t back = 1; back <= b.size(); ++back) {
    int64_t &size = both[both.size() - back];
    int64_t other = b[b.size() - back];
    if (size != 1 && other != 1 && size != other)
      return std::nullopt;
    size = size == 1 ? other : size;
  }
  return both;
}

Tensor flattened(const Tensor &tensor) {
  Tensor flat = tensor.contiguous();
  flat.sizes = {tensor.numel()};
  flat.strides = {1};
  return flat;
}

Tensor converted(const Tensor &tensor, DType dtype) {
  using enum DType;
  Tensor from = tensor.contiguous();
  from.strides = contiguousStrides(from.sizes);
  if (from.dtype == dtype)
    return from;
  Tensor to = Tensor::empty(dtype, from.sizes);
  if (!convertAs<int32_t, int64_t>(from, Int32, to, Int64) &&
      !convertAs<float, double>(from, Float32, to, Float64) &&
      !convertAs<double, float>(from, Float64, to, Float32))
    for (int64_t i = 0, count = from.numel(); i < count; ++i)
      Scalar::load(from.as<char>() + i * byteSize(from.dtype), from.dtype)
          .cast(dtype)
          .store(to.as<char>() + i * byteSize(dtype));
  return to;
}

Tensor wideIndices(const Tensor &indices) {
  if (indices.dtype != DType::Int64 && indices.dtype != DType::Int32)
    fail("expected int64 or int32 indices, but got {}", describe(indices));
  return converted(indices, DType::Int64);
}

void fillElements(const TensorView &tensor, Scalar value) {
  withBitsOf(tensor.dtype, [&]<typename Bits>(Bits) {
    require(tensor.isContiguous(), "only a contiguous tensor is filled");
    std::fill_n(tensor.as<Bits>(), tensor.numel(), value.cast(tensor.dtype).bits());
  });
}

Tensor checkedScalar(Scalar value, DType dtype) {
  requireFits(value, dtype);
  return Tensor::scalar(value.cast(dtype));
}

Tensor nonzeroPositions(const Tensor &tensor) {
  Tensor positions;
  withBitsOf(tensor.dtype, [&]<typename Bits>(Bits) {
    Tensor flat = flattened(tensor);
    std::span<const Bits> elements(flat.as<Bits>(), flat.numel());
    auto significant = static_cast<Bits>(isFloat(flat.dtype) ? signBitOf(flat.dtype) - 1 : ~0ULL);
    int64_t count = 0;
    for (Bits element : elements)
      count += (element & significant) != 0;
    // One spare place lets the loop store without a branch.
    positions = narrowed(Tensor::empty(DType::Int64, {count + 1}), 0, 0, count);
    auto *next = positions.as<int64_t>();
    for (size_t i = 0; i < elements.size(); ++i) {
      *next = static_cast<int64_t>(i);
      next += (elements[i] & significant) != 0;
    }
  });
  return positions;
}

std::optional<uint64_t> nanKey(DType dtype) {
  return isFloat(dtype) ? std::optional(signBitOf(dtype) * 2 - 1) : std::nullopt;
}

void readKeys(const TensorView &row, bool descending, std::vector<Keyed> &keys) {
  keys.resize(row.sizes[0]);
  uint64_t sign = signBitOf(row.dtype);
  uint64_t inversion = descending ? sign * 2 - 1 : 0;
  withBitsOf(row.dtype, [&]<typename Bits>(Bits) {
    auto read = [elements = row.as<Bits>(), step = row.strides[0], count = row.sizes[0],
                 to = keys.data(), inversion](auto keyOf) {
      for (int64_t i = 0; i < count; ++i)
        to[i] = {keyOf(elements[i * step]) ^ inversion, i};
    };
    if (!isFloat(row.dtype))
      return read([flip = isSigned(row.dtype) ? sign : 0](uint64_t bits) { return bits ^ flip; });
    read([sign, infinite = Scalar::fromFloat(infinity, row.dtype).bits()](uint64_t bits) {
      uint64_t magnitude = bits & (sign - 1);
      // The signs of real data are too random to branch on.
      uint64_t negative = 0 - static_cast<uint64_t>(bits >= sign);
      return magnitude > infinite ? sign * 2 - 1 : sign + ((magnitude ^ negative) - negative);
    });
  });
}

void sortKeys(std::vector<Keyed> &keys) {
  constexpr size_t shortestForRadix = 64;
  if (keys.size() < shortestForRadix) {
    std::ranges::sort(keys, std::less());
    return;
  }
  uint64_t varying = 0;
  for (const Keyed &item : keys)
    varying |= item.key ^ keys[0].key;
  std::vector<Keyed> sorted(keys.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if ((varying >> shift & 0xFF) == 0)
      continue;
    std::array<size_t, 256> places{};
    for (const Keyed &item : keys)
      ++places[item.key >> shift & 0xFF];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (const Keyed &item : keys)
      sorted[places[item.key >> shift & 0xFF]++] = item;
    keys.swap(sorted);
  }
}

} // namespace fusejit
