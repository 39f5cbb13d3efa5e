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

/// Where a run of elements starts in the target and in the source.
struct Move {
  int64_t to, from;
};

/// Two loops over a target, a source and indices, whose checked values move along the target.
struct ScatterNest {
  int64_t rows, length;
  Offsets rowStep, step;
  size_t dim;
  int64_t size, stride;
  bool wraps;
};

template <Combine How, typename T>
void combineRun(T *to, const T *from, int64_t length, Move step) {
  auto loop = [=](auto toStep, auto fromStep) {
    for (int64_t i = 0; i < length; ++i)
      to[i * toStep] = combined<How>(to[i * toStep], from[i * fromStep]);
  };
  constexpr std::integral_constant<int64_t, 1> one;
  if (step.to != 1 || step.from != 1)
    loop(step.to, step.from);
  else if constexpr (How == Combine::Replace)
    std::copy_n(from, length, to);
  else if constexpr (std::is_same_v<T, float>)
    withWidestVectors([=] { loop(one, one); });
  else
    loop(one, one);
}

/// Combines `length` elements for each move, in order.
template <Combine How, typename T>
void transferRuns(void *target, const void *source, std::span<const Move> moves, int64_t length,
                  Move step) {
  T *to = static_cast<T *>(target);
  const T *from = static_cast<const T *>(source);
  if (length == 1)
    for (Move move : moves)
      to[move.to] = combined<How>(to[move.to], from[move.from]);
  else
    for (Move move : moves)
      combineRun<How>(to + move.to, from + move.from, length, step);
}

template <Combine How, typename T>
void scatterRows(void *target, const void *source, const int64_t *indices, ScatterNest nest) {
  auto [rows, length, rowStep, step, dim, size, stride, wraps] = nest;
  for (int64_t row = 0; row < rows; ++row) {
    T *to = static_cast<T *>(target) + row * rowStep[0];
    const T *from = static_cast<const T *>(source) + row * rowStep[1];
    const int64_t *index = indices + row * rowStep[2];
    // One index may stand for a whole run.
    if (step[2] == 0 && step[0] != 0) {
      combineRun<How>(to + checkedIndex(*index, dim, size, wraps) * stride, from, length,
                      {step[0], step[1]});
      continue;
    }
    for (int64_t i = 0; i < length; ++i) {
      T &element = to[i * step[0] + checkedIndex(index[i * step[2]], dim, size, wraps) * stride];
      element = combined<How>(element, from[i * step[1]]);
    }
  }
}

/// The loops for one dtype and one way to combine.
struct Loops {
  decltype(&transferRuns<Combine::Add, float>) transfer;
  decltype(&scatterRows<Combine::Add, float>) scatter;
};

template <typename T>
Loops loopsFor(Combine combine) {
  using enum Combine;
  return [=]<Combine... How>() {
    return std::array{Loops{transferRuns<How, T>, scatterRows<How, T>}...}.at(
        static_cast<size_t>(combine));
  }.template operator()<Replace, Add, Multiply, Min, Max, Divide>();
}

Loops loopsFor(DType dtype, Combine combine) {
  using enum DType;
  if (dtype == Bool && (combine == Combine::Add || combine == Combine::Multiply))
    combine = combine == Combine::Add ? Combine::Max : Combine::Min;
  if (isFloat(dtype) && combine != Combine::Replace)
    return dtype == Float32   ? loopsFor<float>(combine)
           : dtype == Float64 ? loopsFor<double>(combine)
           : dtype == Float16 ? loopsFor<Half<Float16>>(combine)
                              : loopsFor<Half<BFloat16>>(combine);
  Loops found{};
  withBitsOf(dtype, [&]<typename Bits>(Bits) {
    found = isSigned(dtype) ? loopsFor<std::make_signed_t<Bits>>(combine) : loopsFor<Bits>(combine);
  });
  return found;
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

void scatterElements(Tensor target, size_t dim, Tensor indices, const Tensor &values,
                     Combine combine, bool wraps) {
  constexpr int64_t shortestRun = 8;
  ScatterNest nest{.rows = 1,
                   .dim = dim,
                   .size = target.sizes[dim],
                   .stride = std::exchange(target.strides[dim], 0),
                   .wraps = wraps};
  auto takeLoop = [&](size_t at, Offsets &step) {
    step = {target.strides[at], values.strides[at], indices.strides[at]};
    return std::exchange(indices.sizes[at], 1);
  };
  // Only the order along `dim` matters, so the loops may come in any.
  nest.length = takeLoop(indices.rank() - 1, nest.step);
  if (indices.rank() > 1)
    nest.rows = takeLoop(indices.rank() - 2, nest.rowStep);
  if (nest.length < shortestRun && nest.rows > nest.length) {
    std::swap(nest.rows, nest.length);
    std::swap(nest.rowStep, nest.step);
  }
  auto scatter = loopsFor(target.dtype, combine).scatter;
  int64_t width = byteSize(target.dtype);
  forEachRun(indices.sizes, {target.strides, values.strides, indices.strides},
             [&](Offsets first, int64_t count, Offsets step) {
               for (int64_t i = 0; i < count; ++i)
                 scatter(target.as<char>() + (first[0] + i * step[0]) * width,
                         values.as<char>() + (first[1] + i * step[1]) * width,
                         indices.as<int64_t>() + first[2] + i * step[2], nest);
             });
}

void combineElements(const Tensor &target, const Tensor &source, Combine combine) {
  auto transfer = loopsFor(target.dtype, combine).transfer;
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
  Tensor term = Tensor::empty(DType::Int64, indices.sizes);
  int64_t size = whole.sizes[cover(dim, indices)];
  std::ranges::transform(std::span(wide.as<int64_t>(), wide.numel()), term.as<int64_t>(),
                         [=, stride = whole.strides[dim]](int64_t index) {
                           return checkedIndex(index, dim, size, wraps) * stride;
                         });
  add(std::move(term));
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
  Tensor term = nonzeroPositions(mask);
  auto *next = term.as<int64_t>();
  const int64_t *end = next + term.numel();
  int64_t start = 0;
  forEachRun(sizes, {part(whole.strides, first, sizes.size())},
             [&](Offsets base, int64_t count, Offsets step) {
               for (; next != end && *next < start + count; ++next)
                 *next = base[0] + (*next - start) * step[0];
               start += count;
             });
  add(std::move(term));
}

Dims Selection::sizes() const {
  Dims all;
  for (size_t dim = 0; dim <= whole.rank(); ++dim) {
    if (dim == position())
      std::ranges::for_each(offsets.sizes, [&](int64_t size) { all.append(size); });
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
  auto oriented = [reads](int64_t own, int64_t others) {
    return reads ? Move{others, own} : Move{own, others};
  };
  // The sizes of one slice, and its strides in both tensors.
  Dims sizes;
  Dims ownStrides;
  Dims otherStrides;
  for (size_t dim = 0; dim < whole.rank(); ++dim)
    if (!isIndexed(dim)) {
      otherStrides.append(other.strides[sizes.size() + (dim < position() ? 0 : offsets.rank())]);
      ownStrides.append(whole.strides[dim]);
      sizes.append(whole.sizes[dim]);
    }
  auto combineRuns = loopsFor(whole.dtype, combine).transfer;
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
    // So many stay in the nearest cache.
    std::array<Move, 512> moves;
    size_t held = 0;
    int64_t start = 0;
    forEachRun(offsets.sizes, {part(other.strides, position(), offsets.rank())},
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
  auto both = broadcastSizes(offsets.sizes, term.sizes);
  if (!both)
    fail("shape mismatch: indexing tensors could not be broadcast together");
  if (term.sizes == *both)
    std::swap(offsets, term);
  else if (offsets.sizes != *both)
    offsets = copyOf(broadcastTo(offsets, *both));
  if (term.rank() > 0 || *term.as<int64_t>() != 0)
    combineElements(offsets, term, Combine::Add);
}

bool Selection::isIndexed(size_t dim) const { return std::ranges::contains(indexed, dim); }

/// As in NumPy, the indices' dimensions go first unless the indexed ones are adjacent.
size_t Selection::position() const {
  bool adjacent = !indexed.empty() && indexed.back() - indexed.front() + 1 == indexed.size();
  return adjacent ? indexed.front() : 0;
}

void raiseBadIndex(int64_t index, size_t dim, int64_t size) {
  fail("index {} is out of bounds for dimension {} with size {}", index, dim, size);
}

} // namespace fusejit
