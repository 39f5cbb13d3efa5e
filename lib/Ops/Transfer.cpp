#include "Transfer.h"

#include "fusejit/Support/Check.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fusejit {
namespace {

/// A 16-bit float, which is computed on as a float32.
template <DType Kind>
struct Half {
  uint16_t bits;
  float wide() const { return static_cast<float>(Scalar::load(&bits, Kind).toFloat()); }
  static Half of(float x) { return {static_cast<uint16_t>(Scalar::fromFloat(x, Kind).bits())}; }
};

template <Combine How, typename T>
T combined(T a, T b) {
  using enum Combine;
  if constexpr (How == Replace)
    return b;
  else if constexpr (!std::is_arithmetic_v<T>)
    return T::of(combined<How>(a.wide(), b.wide()));
  else if constexpr (How == Min || How == Max)
    return std::isnan(b) || (How == Min ? b < a : b > a) ? b : a;
  else if constexpr (std::is_floating_point_v<T>)
    return How == Add ? a + b : How == Multiply ? a * b : a / b;
  else if constexpr (How == Divide)
    // A count that has wrapped around must not trap.
    return b > 0 ? static_cast<T>(a / b - (a % b < 0)) : a;
  else
    return static_cast<T>(How == Add ? static_cast<uint64_t>(a) + static_cast<uint64_t>(b)
                                     : static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

template <Combine How, typename T>
void loop(void *target, const void *source, std::span<const Move> moves, int64_t length,
          Move step) {
  T *to = static_cast<T *>(target);
  const T *from = static_cast<const T *>(source);
  auto one = [=](int64_t i, int64_t j) { to[i] = combined<How>(to[i], from[j]); };
  if (length == 1)
    for (Move move : moves)
      one(move.to, move.from);
  else if (How == Combine::Replace && step.to == 1 && step.from == 1)
    for (Move move : moves)
      std::copy_n(from + move.from, length, to + move.to);
  else
    for (Move move : moves)
      for (int64_t i = 0; i < length; ++i)
        one(move.to + i * step.to, move.from + i * step.from);
}

template <typename T>
TransferLoop loopFor(Combine combine) {
  using enum Combine;
  return std::array<TransferLoop, 6>{loop<Replace, T>, loop<Add, T>, loop<Multiply, T>,
                                     loop<Min, T>,     loop<Max, T>, loop<Divide, T>}
      .at(static_cast<size_t>(combine));
}

Dims inserted(const Dims &dims, size_t at, int64_t value) {
  Dims longer = dims;
  longer.append(value);
  std::rotate(longer.begin() + at, longer.end() - 1, longer.end());
  return longer;
}

Dims part(const Dims &dims, size_t first, size_t count) {
  return Dims(std::span(dims.begin() + first, count));
}

} // namespace

TransferLoop transferLoop(DType dtype, Combine combine) {
  using enum DType;
  if (dtype == Bool && (combine == Combine::Add || combine == Combine::Multiply))
    combine = combine == Combine::Add ? Combine::Max : Combine::Min;
  if (isFloat(dtype))
    return dtype == Float32   ? loopFor<float>(combine)
           : dtype == Float64 ? loopFor<double>(combine)
           : dtype == Float16 ? loopFor<Half<Float16>>(combine)
                              : loopFor<Half<BFloat16>>(combine);
  TransferLoop found = nullptr;
  withBitsOf(dtype, [&]<typename Bits>(Bits) {
    found = isSigned(dtype) ? loopFor<std::make_signed_t<Bits>>(combine) : loopFor<Bits>(combine);
  });
  return found;
}

void combineElements(const Tensor &target, const Tensor &source, Combine combine) {
  TransferLoop transfer = transferLoop(target.dtype, combine);
  forEachRun(target.sizes, {target.strides, broadcastTo(source, target.sizes).strides},
             [&](Offsets first, int64_t count, Offsets step) {
               Move move{first[0], first[1]};
               transfer(target.data, source.data, {&move, 1}, count, {step[0], step[1]});
             });
}

Selection::Selection(const TensorView &whole, const std::vector<std::optional<Tensor>> &subscripts)
    : whole(whole) {
  size_t dim = 0;
  for (const std::optional<Tensor> &subscript : subscripts) {
    bool isMask = subscript && isMaskType(subscript->dtype);
    if (isMask)
      addMask(dim, *subscript);
    else if (subscript)
      addIndices(dim, *subscript, /*wraps=*/true);
    dim += isMask ? std::max<size_t>(subscript->rank(), 1) : 1;
  }
}

void Selection::addIndices(size_t dim, const Tensor &indices, bool wraps) {
  Tensor wide = wideIndices(indices);
  Tensor offsets = Tensor::empty(DType::Int64, indices.sizes);
  int64_t size = whole.sizes[cover(dim, indices)];
  for (int64_t i = 0, count = indices.numel(); i < count; ++i)
    offsets.as<int64_t>()[i] =
        checkedIndex(wide.as<int64_t>()[i], dim, size, wraps) * whole.strides[dim];
  add(std::move(offsets));
}

void Selection::addMask(size_t first, const Tensor &mask) {
  if (mask.rank() == 0 && first <= whole.rank()) {
    whole.sizes = inserted(whole.sizes, first, 1);
    whole.strides = inserted(whole.strides, first, 0);
  }
  Dims sizes = mask.rank() == 0 ? Dims{1} : mask.sizes;
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    if (sizes[dim] != whole.sizes[cover(first + dim, mask)])
      fail("the shape of the mask {} does not match {}", describe(mask), describe(whole));
  Tensor offsets = nonzeroPositions(mask);
  auto *next = offsets.as<int64_t>();
  const int64_t *end = next + offsets.numel();
  int64_t start = 0;
  forEachRun(sizes, {part(whole.strides, first, sizes.size())},
             [&](Offsets base, int64_t count, Offsets step) {
               for (; next != end && *next < start + count; ++next)
                 *next = base[0] + (*next - start) * step[0];
               start += count;
             });
  add(std::move(offsets));
}

Dims Selection::sizes() const {
  Dims all;
  for (size_t dim = 0; dim <= whole.rank(); ++dim) {
    if (dim == position())
      std::ranges::for_each(picked, [&](int64_t size) { all.append(size); });
    if (dim < whole.rank() && !isIndexed(dim))
      all.append(whole.sizes[dim]);
  }
  return all;
}

void Selection::read(NativeCall &call) const {
  transfer(call, call.result(whole.dtype, sizes()), Combine::Replace, /*reads=*/true);
}

void Selection::write(const NativeCall &call, const Tensor &values, Combine combine) const {
  transfer(call, broadcastTo(values, sizes()), combine, /*reads=*/false);
}

void Selection::transfer(const NativeCall &call, const Tensor &other, Combine combine,
                         bool reads) const {
  if (other.numel() == 0)
    return;
  Tensor offsets = terms.size() == 1 ? terms[0] : Tensor::empty(DType::Int64, picked);
  if (terms.size() != 1) {
    fillElements(offsets, Scalar::fromInt(0));
    for (const Tensor &term : terms)
      combineElements(offsets, term, Combine::Add);
  }
  auto oriented = [reads](int64_t own, int64_t others) {
    return reads ? Move{others, own} : Move{own, others};
  };
  // The sizes of one slice, and its strides in both tensors.
  Dims sizes;
  Dims ownStrides;
  Dims otherStrides;
  for (size_t dim = 0; dim < whole.rank(); ++dim)
    if (!isIndexed(dim)) {
      otherStrides.append(other.strides[sizes.size() + (dim < position() ? 0 : picked.size())]);
      ownStrides.append(whole.strides[dim]);
      sizes.append(whole.sizes[dim]);
    }
  TransferLoop combineRuns = transferLoop(whole.dtype, combine);
  int64_t width = byteSize(whole.dtype);
  auto flush = [&](std::span<const Move> moves) {
    forEachRun(sizes, {ownStrides, otherStrides}, [&](Offsets first, int64_t count, Offsets step) {
      char *own = whole.as<char>() + first[0] * width;
      char *others = other.as<char>() + first[1] * width;
      combineRuns(reads ? others : own, reads ? own : others, moves, count,
                  oriented(step[0], step[1]));
    });
  };
  auto transferSlices = [&](int64_t begin, int64_t end) {
    std::array<Move, movesAtOnce> moves;
    size_t held = 0;
    int64_t start = 0;
    forEachRun(picked, {part(other.strides, position(), picked.size())},
               [&](Offsets first, int64_t count, Offsets step) {
                 for (int64_t i = std::max(start, begin); i < std::min(start + count, end); ++i) {
                   moves[held] =
                       oriented(offsets.as<int64_t>()[i], first[0] + (i - start) * step[0]);
                   if (++held == moves.size())
                     flush({moves.data(), std::exchange(held, 0)});
                 }
                 start += count;
               });
    flush({moves.data(), held});
  };
  // Writes may meet, and must then keep their order.
  if (reads)
    call.parallel(offsets.numel(), other.numel() / offsets.numel() / 4 + 1, transferSlices);
  else
    transferSlices(0, offsets.numel());
}

size_t Selection::cover(size_t dim, const Tensor &subscript) {
  if (dim >= whole.rank())
    fail("too many indices: {} cannot index {}", describe(subscript), describe(whole));
  return indexed.emplace_back(dim);
}

void Selection::add(Tensor term) {
  auto both = broadcastSizes(picked, term.sizes);
  if (!both)
    fail("shape mismatch: indexing tensors could not be broadcast together");
  picked = *both;
  terms.push_back(std::move(term));
}

bool Selection::isIndexed(size_t dim) const { return std::ranges::count(indexed, dim) != 0; }

/// As in NumPy, the indices' dimensions go first unless the indexed ones are adjacent.
size_t Selection::position() const {
  bool adjacent = !indexed.empty() && indexed.back() - indexed.front() + 1 == indexed.size();
  return adjacent ? indexed.front() : 0;
}

void raiseBadIndex(int64_t index, size_t dim, int64_t size) {
  fail("index {} is out of bounds for dimension {} with size {}", index, dim, size);
}

} // namespace fusejit
