#include "IndexedWrites.h"

#include "LiveValues.h"

#include "fusejit/Ops/Arithmetic.h"
#include "fusejit/Ops/Views.h"
#include "fusejit/Support/Check.h"

#include <algorithm>
#include <cmath>

namespace fusejit {
namespace {

Scalar scalarOf(const Abstract &value) {
  if (value.is<LiveTensor>())
    return value.get<LiveTensor>()->at(0);
  if (value.is<double>())
    return Scalar::fromFloat(value.get<double>());
  return Scalar::fromInt(value.is<bool>() ? value.get<bool>() : value.get<Index>().constant(),
                         DType::Int64);
}

Tensor tensorOf(const Abstract &value) {
  return value.is<LiveTensor>() ? *value.get<LiveTensor>() : Tensor::scalar(scalarOf(value));
}

/// Leading dimensions of size 1 may be dropped, as in an assignment.
Tensor broadcastTo(const Tensor &tensor, const Dims &sizes) {
  Tensor result = tensor;
  result.sizes = sizes;
  result.strides = Dims::zeros(sizes.size());
  for (size_t back = 1; back <= tensor.rank(); ++back) {
    int64_t size = tensor.sizes[tensor.rank() - back];
    if (size == 1)
      continue;
    if (back > sizes.size() || size != sizes[sizes.size() - back])
      fail("shape mismatch: {} cannot be broadcast to the indexed elements", describe(tensor));
    result.strides[sizes.size() - back] = tensor.strides[tensor.rank() - back];
  }
  return result;
}

/// The slices of a target that indices pick.
class Selection {
public:
  explicit Selection(const Tensor &target) : target(target) {}

  void addIndices(size_t dim, const Tensor &indices, bool wraps) {
    if (indices.dtype != DType::Int64 && indices.dtype != DType::Int32)
      fail("expected int64 or int32 indices, but got {}", describe(indices));
    Tensor offsets = Tensor::empty(DType::Int64, indices.sizes);
    int64_t size = target.sizes[cover(dim, indices)];
    for (int64_t i = 0; i < indices.numel(); ++i) {
      int64_t index = indices.at(i).toInt();
      if (index >= size || index < (wraps ? -size : 0))
        fail("index {} is out of bounds for dimension {} with size {}", index, dim, size);
      offsets.as<int64_t>()[i] = (index < 0 ? index + size : index) * target.strides[dim];
    }
    add(std::move(offsets));
  }

  void addMask(size_t first, const Tensor &mask) {
    for (size_t dim = 0; dim < mask.rank(); ++dim)
      if (mask.sizes[dim] != target.sizes[cover(first + dim, mask)])
        fail("the shape of the mask {} does not match {}", describe(mask), describe(target));
    if (mask.rank() == 0)
      fail("a zero-dimensional mask is not supported");
    Tensor offsets = Tensor::empty(DType::Int64, {mask.numel()});
    int64_t count = 0;
    for (int64_t i = 0, end = mask.numel(); i < end; ++i)
      if (mask.at(i).toInt() != 0)
        offsets.as<int64_t>()[count++] = offsetOf(i, mask.sizes, target.strides.begin() + first);
    offsets.sizes[0] = count;
    add(std::move(offsets));
  }

  /// The sizes that reading the selection would give.
  Dims sizes() const {
    Dims all;
    for (size_t dim = 0; dim <= target.rank(); ++dim) {
      if (dim == position())
        std::ranges::for_each(picked, [&](int64_t size) { all.append(size); });
      if (dim < target.rank() && !isIndexed(dim))
        all.append(target.sizes[dim]);
    }
    return all;
  }

  /// Calls `write(from, to)` for each slice in turn.
  template <typename Write>
  void forEach(const Tensor &given, Write write) const {
    Tensor values = broadcastTo(given, sizes());
    if (values.numel() == 0)
      return;
    TensorView from{.dtype = values.dtype};
    TensorView to{.dtype = target.dtype};
    for (size_t dim = 0; dim < target.rank(); ++dim)
      if (!isIndexed(dim)) {
        from.strides.append(
            values.strides[to.rank() + (to.rank() < position() ? 0 : picked.size())]);
        to.sizes.append(target.sizes[dim]);
        to.strides.append(target.strides[dim]);
      }
    from.sizes = to.sizes;
    std::vector<Tensor> terms;
    terms.reserve(offsets.size());
    for (const Tensor &term : offsets)
      terms.push_back(broadcastTo(term, picked));
    int64_t width = byteSize(target.dtype);
    for (int64_t i = 0, count = values.numel() / to.numel(); i < count; ++i) {
      int64_t offset = 0;
      for (const Tensor &term : terms)
        offset += term.at(i).toInt();
      to.data = target.as<char>() + offset * width;
      from.data =
          values.as<char>() + offsetOf(i, picked, values.strides.begin() + position()) * width;
      write(from, to);
    }
  }

private:
  static int64_t offsetOf(int64_t position, const Dims &sizes, const int64_t *strides) {
    int64_t offset = 0;
    for (size_t dim = sizes.size(); dim-- > 0; position /= sizes[dim])
      offset += position % sizes[dim] * strides[dim];
    return offset;
  }

  size_t cover(size_t dim, const Tensor &subscript) {
    if (dim >= target.rank())
      fail("too many indices: {} cannot index {}", describe(subscript), describe(target));
    return indexed.emplace_back(dim);
  }

  void add(Tensor term) {
    Dims both = term.rank() > picked.size() ? term.sizes : picked;
    const Dims &fewer = term.rank() > picked.size() ? picked : term.sizes;
    for (size_t back = 1; back <= fewer.size(); ++back) {
      int64_t &size = both[both.size() - back];
      int64_t other = fewer[fewer.size() - back];
      if (size != 1 && other != 1 && size != other)
        fail("shape mismatch: indexing tensors could not be broadcast together");
      size = size == 1 ? other : size;
    }
    picked = both;
    offsets.push_back(std::move(term));
  }

  bool isIndexed(size_t dim) const { return std::ranges::count(indexed, dim) != 0; }
  /// As in NumPy, the indices' dimensions go first unless the indexed ones are adjacent.
  size_t position() const {
    return !indexed.empty() && indexed.back() - indexed.front() + 1 == indexed.size()
               ? indexed.front()
               : 0;
  }

  const Tensor &target;
  std::vector<size_t> indexed;
  /// In elements. They broadcast to `picked`, and add up.
  std::vector<Tensor> offsets;
  Dims picked;
};

/// Adds `scale` times the values if there is a scale, and otherwise copies them.
void write(const Selection &selection, const Tensor &target, Tensor values,
           std::optional<Scalar> scale) {
  if (values.dtype != target.dtype)
    fail("the source and destination dtypes must match, but got {} for {}", describe(values),
         describe(target));
  if (values.numel() > 0 && target.numel() > 0 && values.extent().first < target.extent().second &&
      target.extent().first < values.extent().second) {
    if (values.isContiguous() && target.isContiguous())
      fail("some elements of the input tensor and the written-to tensor refer to a single memory "
           "location");
    values = copyOf(values);
  }
  if (!scale)
    return selection.forEach(values, copyElements);
  selection.forEach(values, [&](const TensorView &from, const TensorView &to) {
    auto bits = [](Scalar value) { return static_cast<uint64_t>(value.toInt()); };
    for (int64_t i = 0, count = to.numel(); i < count; ++i)
      to.set(i, isFloat(to.dtype)
                    ? Scalar::fromFloat(
                          to.at(i).toFloat() + scale->toFloat() * from.at(i).toFloat(), to.dtype)
                    : Scalar::fromInt(
                          static_cast<int64_t>(bits(to.at(i)) + bits(*scale) * bits(from.at(i))),
                          to.dtype));
  });
}

void put(const Tensor &target, std::span<const Abstract> arguments) {
  Selection selection(target);
  size_t dim = 0;
  for (const Abstract &subscript : arguments[1].items()) {
    const auto *indices = std::get_if<LiveTensor>(&subscript);
    bool isMask = indices && isMaskType((*indices)->dtype);
    if (isMask)
      selection.addMask(dim, **indices);
    else if (indices)
      selection.addIndices(dim, **indices, /*wraps=*/true);
    dim += isMask ? (*indices)->rank() : 1;
  }
  write(selection, target, tensorOf(arguments[2]),
        arguments[3].get<bool>() ? std::optional(scalarOf(Index(1))) : std::nullopt);
}

Tensor fillValue(Scalar value, DType dtype) {
  double number = value.toFloat();
  double largest = largestOf(dtype);
  bool fits = isFloat(dtype) ? !std::isfinite(number) || std::abs(number) <= largest
                             : dtype == DType::Bool ||
                                   (number >= -largest - isSigned(dtype) && number <= largest);
  if (!fits)
    fail("{} cannot be converted to {} without overflow", number, toString(dtype));
  Tensor tensor = Tensor::empty(dtype, {});
  tensor.set(0, value);
  return tensor;
}

void writeAlong(std::string_view name, const Tensor &target, std::span<const Abstract> arguments) {
  Tensor indices = tensorOf(arguments[2]);
  bool adds = name == "aten::index_add";
  bool fills = name == "aten::index_fill";
  if (indices.rank() > 1 || (!adds && indices.dtype != DType::Int64))
    fail("expected a vector of int64 indices, but got {}", describe(indices));
  Selection selection(target);
  selection.addIndices(wrapDim(arguments[1].get<Index>().constant(), target.rank()),
                       broadcastTo(indices, {indices.numel()}), /*wraps=*/fills);
  Tensor values = fills ? fillValue(scalarOf(arguments[3]), target.dtype) : tensorOf(arguments[3]);
  if (!fills && values.sizes != selection.sizes())
    fail("{} does not match {} indices into {}", describe(values), indices.numel(),
         describe(target));
  write(selection, target, values, adds ? std::optional(scalarOf(arguments[4])) : std::nullopt);
}

} // namespace

std::optional<Abstract> applyIndexedWrite(const OpRegistry::Call &call) {
  const std::string &name = call.schema().name;
  if (name != "aten::index_put" && name != "aten::index_copy" && name != "aten::index_fill" &&
      name != "aten::index_add")
    return std::nullopt;
  if (!call.arguments[0].is<LiveTensor>())
    fail("cannot write into {}", call.arguments[0].describe());
  LiveTensor target = call.arguments[0].get<LiveTensor>();
  if (!call.inPlace)
    target = std::make_shared<Tensor>(copyOf(*target));
  requireWritable(*target);
  if (name == "aten::index_put")
    put(*target, call.arguments);
  else
    writeAlong(name, *target, call.arguments);
  return target;
}

} // namespace fusejit
