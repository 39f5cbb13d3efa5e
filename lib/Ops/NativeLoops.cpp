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

uint64_t infinityBitsOf(DType dtype) {
  int fraction = dtype == DType::Float64   ? 52
                 : dtype == DType::Float32 ? 23
                 : dtype == DType::Float16 ? 10
                                           : 7;
  return signBitOf(dtype) - (uint64_t{1} << fraction);
}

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

Rows::Rows(const TensorView &tensor, size_t dim) : first{tensor.data, tensor.dtype, 1, 1} {
  for (size_t i = 0; i < tensor.rank(); ++i) {
    if (i == dim) {
      length = first.length = tensor.sizes[i];
      first.step = tensor.strides[i];
      continue;
    }
    count *= tensor.sizes[i];
    if (sizes.empty() || strides.end()[-1] != tensor.sizes[i] * tensor.strides[i]) {
      sizes.append(1);
      strides.append(0);
    }
    sizes.end()[-1] *= tensor.sizes[i];
    strides.end()[-1] = tensor.strides[i];
  }
}

Row Rows::operator[](int64_t number) const {
  int64_t offset = 0;
  for (size_t dim = sizes.size(); dim-- > 1; number /= sizes[dim])
    offset += number % sizes[dim] * strides[dim];
  offset += sizes.empty() ? 0 : number * strides[0];
  return {static_cast<char *>(first.data) + offset * byteSize(first.dtype), first.dtype, length,
          first.step};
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

void readKeys(const Row &row, bool descending, std::vector<Keyed> &keys) {
  keys.resize(row.length);
  withBitsOf(row.dtype, [&]<typename Bits>(Bits) {
    static constexpr auto sign = static_cast<Bits>(Bits{1} << (8 * sizeof(Bits) - 1));
    auto read = [&](auto keyOf) {
      withWidestVectors([row, keyOf, to = keys.data(), inversion = static_cast<Bits>(-descending)] {
        Keyed *__restrict next = to;
        for (int64_t i = 0, count = row.length, step = row.step; i < count; ++i)
          next[i] = {static_cast<Bits>(keyOf(static_cast<Bits *>(row.data)[i * step]) ^ inversion),
                     i};
      });
    };
    if (!isFloat(row.dtype))
      return read([flip = isSigned(row.dtype) ? sign : 0](Bits bits) { return bits ^ flip; });
    read([infinite = static_cast<Bits>(infinityBitsOf(row.dtype))](Bits bits) {
      Bits magnitude = bits & (sign - 1);
      // The signs of real data are too random to branch on.
      auto negative = static_cast<Bits>(-(bits >= sign));
      return static_cast<Bits>(magnitude > infinite ? -1
                                                    : sign + ((magnitude ^ negative) - negative));
    });
  });
}

void sortKeys(std::vector<Keyed> &keys) {
  constexpr size_t shortestForRadix = 64;
  if (keys.size() < shortestForRadix) {
    // Counting takes no branch that depends on the data.
    std::array<uint64_t, shortestForRadix> given;
    std::array<int64_t, shortestForRadix> positions;
    for (size_t i = 0; i < keys.size(); ++i)
      std::tie(given[i], positions[i]) = std::pair(keys[i].key, keys[i].position);
    return withWidestVectors([&, count = keys.size()] {
      std::array<uint64_t, shortestForRadix> taken{};
      for (size_t i = 0; i < count; ++i) {
        size_t below = 0;
        for (size_t j = 0; j < count; ++j)
          below += given[j] < given[i];
        keys[below + taken[below]++] = {given[i], positions[i]};
      }
    });
  }
  uint64_t varying = 0;
  for (const Keyed &item : keys)
    varying |= item.key ^ keys[0].key;
  int width = keys.size() < (1 << 14) ? 8 : 11;
  uint64_t mask = (1 << width) - 1;
  std::vector<size_t> places(mask + 1);
  std::vector<Keyed> sorted(keys.size());
  for (int shift = 0; shift < 64; shift += width) {
    if ((varying >> shift & mask) == 0)
      continue;
    std::ranges::fill(places, 0);
    for (const Keyed &item : keys)
      ++places[item.key >> shift & mask];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (const Keyed &item : keys)
      sorted[places[item.key >> shift & mask]++] = item;
    keys.swap(sorted);
  }
}

} // namespace fusejit
