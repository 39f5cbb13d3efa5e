// Padding, and the rearrangements of images.

#include "Families.h"

#include <algorithm>

namespace fusejit {
namespace {

using Ints = std::vector<int64_t>;
enum class Padding : uint8_t { Constant, Reflect, Replicate, Circular };

/// Negative amounts crop.
Expr padAlong(Expr x, size_t dim, const Index &before, const Index &after, Padding mode,
              MaybeExpr fill) {
  Assumptions &assumptions = x.assumptions();
  auto positivePart = [&](const Index &n) { return assumptions.less(n, 0) ? 0 : n; };
  Index front = positivePart(before);
  Index back = positivePart(after);
  auto cropped = [&](Expr whole) {
    Index kept = whole.size(dim) + (before - front) + (after - back);
    if (assumptions.less(kept, 0))
      fail("the padding crops more than dimension {} of {} holds", dim, x.describe());
    return slice(whole, dim, front - before, kept);
  };
  // The other modes take their borders from what they go on to crop.
  bool cropsFirst = mode == Padding::Constant || mode == Padding::Circular;
  Expr kept = cropsFirst ? cropped(x) : x;
  Index size = kept.size(dim);
  auto border = [&](const Index &width, bool isFront) {
    if (fill || assumptions.equal(width, 0))
      return expand(fill.value_or(literal(x, 0)), withSize(x.sizes(), dim, width));
    Index needed = mode == Padding::Replicate ? 1 : mode == Padding::Reflect ? width + 1 : width;
    if (assumptions.less(size, needed))
      fail("dimension {} of {} is too short for that padding", dim, x.describe());
    if (mode == Padding::Reflect)
      return slice(kept, dim, isFront ? width : size - 2, width, -1);
    if (mode == Padding::Replicate)
      return slice(kept, dim, isFront ? 0 : size - 1, width, 0);
    return slice(kept, dim, isFront ? size - width : 0, width);
  };
  Expr padded = concat({border(front, true), kept, border(back, false)}, dim);
  return cropsFirst ? padded : cropped(padded);
}

/// Each pair of `amounts` is for one dimension, starting with the last.
Expr pad(Expr self, const Indices &amounts, Padding mode, MaybeExpr value = std::nullopt) {
  if (amounts.size() % 2 != 0 || amounts.size() / 2 > self.rank())
    fail("{} amounts cannot pad {}", amounts.size(), self.describe());
  MaybeExpr fill;
  if (mode == Padding::Constant)
    fill = value ? checkedCast(*value, self.dtype()) : literal(self, 0);
  for (size_t i = 0; i < amounts.size(); i += 2)
    self = padAlong(self, self.rank() - 1 - i / 2, amounts[i], amounts[i + 1], mode, fill);
  return self;
}

void definePads(OpRegistry &ops) {
  ops.define("aten::constant_pad_nd(Tensor self, int[] pad, Scalar value=0) -> Tensor",
             [](Expr self, const Indices &amounts, Expr value) {
               return pad(self, amounts, Padding::Constant, value);
             });
  ops.define("aten::pad(Tensor self, int[] pad, str mode='constant', float? value=None) -> Tensor",
             [](Expr self, const Indices &amounts, const std::string &name, MaybeExpr value) {
               constexpr std::array names{"constant", "reflect", "replicate", "circular"};
               const auto *mode = std::ranges::find(names, name);
               if (mode == names.end())
                 fail("the padding mode '{}' is unknown", name);
               return pad(self, amounts, static_cast<Padding>(mode - names.begin()),
                          value ? cast(*value, DType::Float64) : value);
             });
  ops.define(
      "aten::_pad_circular(Tensor self, int[] pad) -> Tensor",
      [](Expr self, const Indices &amounts) { return pad(self, amounts, Padding::Circular); });
  for (Padding mode : {Padding::Reflect, Padding::Replicate})
    for (size_t count : {1, 2, 3})
      ops.define(fmt::format("aten::{}_pad{}d(Tensor self, int[] padding) -> Tensor",
                             mode == Padding::Reflect ? "reflection" : "replication", count),
                 [=](Expr self, const Indices &amounts) {
                   if (amounts.size() != 2 * count || self.rank() <= count ||
                       self.rank() > count + 2)
                     fail("{} amounts cannot pad {}", amounts.size(), self.describe());
                   return pad(self, amounts, mode);
                 });
}

/// Moves blocks of `factor` x `factor` channels into space, or back.
Expr shufflePixels(Expr x, int64_t factor, bool intoSpace) {
  if (x.rank() < 3 || factor <= 0)
    fail("expected at least three dimensions and a positive factor, but got {}", x.describe());
  auto divided = [&](const Index &size, const Index &by) {
    if (!x.assumptions().equal(mod(size, by), 0))
      fail("the factor {} does not divide the sizes of {}", factor, x.describe());
    return floorDiv(size, by);
  };
  size_t c = x.rank() - 3;
  Index area = Index(factor) * factor;
  Indices sizes = x.sizes();
  sizes[c] = intoSpace ? divided(sizes[c], area) : sizes[c] * area;
  for (size_t dim : {c + 1, c + 2})
    sizes[dim] = intoSpace ? sizes[dim] * factor : divided(sizes[dim], factor);
  Indices at = coordinatesOf(sizes);
  Indices indexMap(at.begin(), at.end() - 3);
  if (intoSpace)
    indexMap.insert(indexMap.end(),
                    {at[c] * area + mod(at[c + 1], factor) * factor + mod(at[c + 2], factor),
                     floorDiv(at[c + 1], factor), floorDiv(at[c + 2], factor)});
  else
    indexMap.insert(indexMap.end(), {floorDiv(at[c], area),
                                     at[c + 1] * factor + mod(floorDiv(at[c], factor), factor),
                                     at[c + 2] * factor + mod(at[c], factor)});
  return view(x, sizes, indexMap);
}

Expr shuffleChannels(Expr x, int64_t groups) {
  if (x.rank() < 3 || groups <= 0 || !x.assumptions().equal(mod(x.size(1), groups), 0))
    fail("the channels of {} do not form {} equal groups", x.describe(), groups);
  Indices at = coordinatesOf(x.sizes());
  at[1] = mod(at[1], groups) * floorDiv(x.size(1), groups) + floorDiv(at[1], groups);
  return view(x, x.sizes(), at);
}

/// Blocks that slide over an image. `pads` has the amounts before each dimension, then those after.
struct Blocks {
  Indices image, kernel;
  Ints dilations, pads, strides;

  /// How many lie along each dimension.
  Indices counts(Assumptions &assumptions) const {
    size_t rank = image.size();
    bool fits = kernel.size() == rank && dilations.size() == rank && pads.size() == 2 * rank &&
                strides.size() == rank;
    Indices found;
    for (size_t i = 0; fits && i < rank; ++i) {
      Index room = image[i] + pads[i] + pads[rank + i] - (kernel[i] - 1) * dilations[i] - 1;
      fits = std::min(dilations[i], strides[i]) > 0 && std::min(pads[i], pads[rank + i]) >= 0 &&
             assumptions.less(0, kernel[i]) && assumptions.lessEqual(0, image[i]) &&
             assumptions.lessEqual(0, room);
      found.push_back(fits ? floorDiv(room, strides[i]) + 1 : 0);
    }
    if (!fits)
      fail("no block of that size, dilation, padding and stride fits the image");
    return found;
  }

  /// From [batch, channel, image...] to [batch, channel * kernel, block].
  Expr extract(Expr x) const {
    size_t rank = image.size();
    Indices blocks = counts(x.assumptions());
    for (size_t i = 0; i < rank; ++i)
      x = padAlong(x, i + 2, pads[i], pads[rank + i], Padding::Constant, literal(x, 0));
    Indices sizes = expanded(x.size(0), x.size(1), blocks);
    Indices at = coordinatesOf(sizes);
    Indices indexMap{at[0], at[1]};
    for (size_t i = 0; i < rank; ++i)
      indexMap.push_back(at[2 + i] * dilations[i] + at[2 + rank + i] * strides[i]);
    return reshape(view(x, sizes, indexMap),
                   {x.size(0), x.size(1) * product(kernel), product(blocks)});
  }

  /// The other way, in which each pixel sums what the blocks over it hold.
  Expr fold(Expr x) const {
    Assumptions &assumptions = x.assumptions();
    size_t rank = image.size();
    Indices blocks = counts(assumptions);
    if (x.rank() != 3 || !assumptions.equal(mod(x.size(1), product(kernel)), 0) ||
        !assumptions.equal(x.size(2), product(blocks)))
      fail("{} does not hold the blocks of such an image", x.describe());
    Index channels = floorDiv(x.size(1), product(kernel));
    Indices sizes = expanded(x.size(0), channels, image);
    Indices at = coordinatesOf(sizes);
    Indices indexMap = at;
    Expr covers = x.builder->scalar(Scalar::fromInt(1, DType::Bool));
    std::vector<size_t> offsets;
    for (size_t i = 0; i < rank; ++i) {
      Index start = at[2 + rank + i] + pads[i] - at[2 + i] * dilations[i];
      Index &block = indexMap[2 + rank + i] =
          min(max(floorDiv(start, strides[i]), 0), blocks[i] - 1);
      covers = covers & equal(x.builder->index(start - block * strides[i], sizes), 0);
      offsets.push_back(2 + i);
    }
    Expr terms = view(reshape(widen(x), expanded(x.size(0), channels, blocks)), sizes, indexMap);
    ScalarOp sum = x.dtype() == DType::Bool ? ScalarOp::Or : ScalarOp::Add;
    return cast(squeeze(reduce(sum, where(covers, terms, 0), offsets), offsets), x.dtype());
  }

  Indices expanded(const Index &batch, const Index &channels, const Indices &last) const {
    Indices sizes{batch, channels};
    for (const Indices *more : {&kernel, &last})
      sizes.append_range(*more);
    return sizes;
  }
};

/// PyTorch's arguments, of which one number may stand for both dimensions.
Blocks planeBlocks(Indices image, Indices kernel, Ints dilation, const Ints &padding, Ints stride) {
  auto both = [](auto values) {
    return values.size() == 1 ? decltype(values)(2, values[0]) : values;
  };
  Ints pads = both(padding);
  pads.append_range(both(padding));
  return {both(std::move(image)), both(std::move(kernel)), both(std::move(dilation)), pads,
          both(std::move(stride))};
}

void defineBlocks(OpRegistry &ops) {
  using I = const Ints &;
  constexpr std::string_view window =
      "int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride";
  ops.define(
      fmt::format("aten::im2col(Tensor self, {}) -> Tensor", window),
      [](Expr self, const Indices &kernel, I dilation, I padding, I stride) {
        Expr x = self.rank() == 3 ? unsqueeze(self, 0) : self;
        if (x.rank() != 4)
          fail("expected an image or a batch of them, but got {}", self.describe());
        x = planeBlocks({x.size(2), x.size(3)}, kernel, dilation, padding, stride).extract(x);
        return self.rank() == 3 ? squeeze(x, {0}) : x;
      });
  ops.define(
      fmt::format("aten::col2im(Tensor self, int[2] output_size, {}) -> Tensor", window),
      [](Expr self, const Indices &image, const Indices &kernel, I dilation, I padding, I stride) {
        Blocks blocks = planeBlocks(image, kernel, dilation, padding, stride);
        return self.rank() == 2 ? squeeze(blocks.fold(unsqueeze(self, 0)), {0}) : blocks.fold(self);
      });
  using Given = const std::optional<Ints> &;
  ops.define("onnx::Col2Im(Tensor input, Tensor image_shape, Tensor block_shape, *, "
             "int[]? dilations=None, int[]? pads=None, int[]? strides=None) -> Tensor",
             [](Expr input, Expr shape, Expr block, Given dilations, Given pads, Given strides) {
               Indices image = integersOf(shape);
               Ints ones(image.size(), 1);
               return Blocks{image, integersOf(block), dilations.value_or(ones),
                             pads.value_or(Ints(2 * image.size())), strides.value_or(ones)}
                   .fold(input);
             });
}

} // namespace

void definePaddingOps(OpRegistry &ops) {
  definePads(ops);
  defineBlocks(ops);
  ops.define("aten::pixel_shuffle(Tensor self, int upscale_factor) -> Tensor",
             [](Expr self, int64_t factor) { return shufflePixels(self, factor, true); });
  ops.define("aten::pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor",
             [](Expr self, int64_t factor) { return shufflePixels(self, factor, false); });
  ops.define("aten::channel_shuffle(Tensor self, int groups) -> Tensor", shuffleChannels);
}

} // namespace fusejit
