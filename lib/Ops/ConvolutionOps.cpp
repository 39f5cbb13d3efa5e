// A convolution is a matmul whose left operand is a view: each row is one window of a channels-last
// tensor. Tiles read the windows where they lie.

#include "Winograd.h"

#include <utility>

namespace fusejit {
namespace {

/// Up to this many outputs for each input channel, a depthwise convolution is no matmul.
constexpr int64_t mostDepthwiseRepeats = 7;

Indices kernelOf(Expr weight) { return {weight.sizes().begin() + 2, weight.sizes().end()}; }

Expr multiplyWindows(Expr x, Expr weight, const WindowAxes &axes, int64_t groups) {
  const Index &members = weight.size(1);
  Index columns = floorDiv(weight.size(0), groups);
  Indices window = kernelOf(weight);
  window.push_back(members);

  Indices pixels{x.size(0)};
  for (const WindowAxis &axis : axes)
    pixels.push_back(axis.count);
  // Each group is a matrix of one row for each pixel, so that the results come in channel order.
  Indices groupSizes = groups > 1 ? Indices{groups} : Indices();
  Indices sizes = pixels;
  if (groups > 1)
    sizes.insert(sizes.end(), {groups, 1});
  sizes.push_back(product(window));
  Indices at = coordinatesOf(sizes);
  Indices within = delinearize(at.back(), window);
  Indices source{at[0]};
  for (size_t i = 0; i < axes.size(); ++i)
    source.push_back(at[1 + i] * axes[i].stride + within[i] * axes[i].dilation);
  source.push_back((groups > 1 ? at[pixels.size()] * members : 0) + within.back());
  Expr rows = view(padForWindows(channelsLast(x), 1, axes, literal(x, 0)), sizes, source);

  groupSizes.insert(groupSizes.end(), {product(window), columns});
  at = coordinatesOf(groupSizes);
  within = delinearize(at.end()[-2], window);
  source = {(groups > 1 ? at[0] * columns : 0) + at.back(), within.back()};
  source.insert(source.end(), within.begin(), within.end() - 1);
  pixels.push_back(weight.size(0));
  return channelsSecond(reshape(matmul(rows, view(weight, groupSizes, source)), pixels));
}

/// Takes a weight of [outputs, inputs of a group, taps...], and axes whose windows are counted.
Expr correlate(Expr x, Expr weight, const WindowAxes &axes, int64_t groups) {
  if (std::optional<Expr> quicker = tryWinograd(x, weight, axes))
    return *quicker;
  Index repeats = floorDiv(weight.size(0), groups);
  if (weight.size(1) != 1 || x.assumptions().hint(repeats) > mostDepthwiseRepeats)
    return multiplyWindows(x, weight, axes, groups);
  // With its channels last, each tap's weights are one vector.
  Expr weights = squeeze(channelsSecond(channelsLast(transpose(weight, 0, 1))), {0});
  return Windows(withSizes(x, withSize(x.sizes(), 1, groups)), axes, literal(x, 0), repeats)
      .combine(
          ScalarOp::Add, [](const Windows::Tap &tap) { return tap.value; },
          [&](const Windows::Tap &tap) { return Windows::weightOf(tap, weights); });
}

/// Output `window * stride + phase` of a transposed convolution uses only the taps of its phase. So
/// it is a plain convolution with more channels, whose results interleave, and multiplies no zeros.
class Transposed {
public:
  /// Each axis's count is the size of the result, and `before` what is cropped from its start.
  Transposed(Expr x, Expr weight, WindowAxes given, int64_t groups)
      : x(x), weight(weight), axes(std::move(given)), groups(groups) {
    for (size_t i = 0; i < axes.size(); ++i)
      if (axes[i].dilation != 1 && axes[i].stride != 1)
        spreadInput(2 + i, std::exchange(axes[i].stride, 1));
  }

  Expr run() const {
    Expr phases = joinPhases({});
    Indices sizes{x.size(0), weight.size(1) * groups};
    for (const WindowAxis &axis : axes)
      sizes.push_back(axis.count);
    Indices at = coordinatesOf(sizes);
    Indices source{at[0], floorDiv(at[1], weight.size(1))};
    for (size_t i = 0; i < axes.size(); ++i)
      source.push_back(mod(at[2 + i] + axes[i].before, axes[i].stride));
    source.push_back(mod(at[1], weight.size(1)));
    for (size_t i = 0; i < axes.size(); ++i)
      source.push_back(floorDiv(at[2 + i] + axes[i].before, axes[i].stride));
    return view(phases, sizes, source);
  }

private:
  /// Some phases of one axis, which have equally many taps.
  struct Phases {
    int64_t first, count, taps;
  };

  void spreadInput(size_t dim, const Index &stride) {
    Expr apart = unsqueeze(x, dim + 1);
    Expr gaps = expand(literal(x, 0), withSize(apart.sizes(), dim + 1, stride - 1));
    x = reshape(concat({apart, gaps}, dim + 1), withSize(x.sizes(), dim, x.size(dim) * stride));
  }

  /// Gives [batch, group, phases..., outputs of a group, windows...].
  Expr joinPhases(std::vector<Phases> chosen) const {
    size_t axis = chosen.size();
    if (axis == axes.size())
      return convolvePhases(chosen);
    int64_t stride = axes[axis].stride.constant();
    int64_t taps = x.assumptions().pin(axes[axis].taps);
    int64_t longer = taps % stride;
    std::vector<Expr> pieces;
    chosen.emplace_back();
    for (Phases phases :
         {Phases{0, longer, taps / stride + 1}, Phases{longer, stride - longer, taps / stride}}) {
      chosen.back() = phases;
      if (phases.count > 0)
        pieces.push_back(joinPhases(chosen));
    }
    return concat(pieces, 2 + axis);
  }

  Expr convolvePhases(const std::vector<Phases> &chosen) const {
    Index members = floorDiv(weight.size(0), groups);
    Indices channels{groups};
    Indices taps;
    Indices counts;
    WindowAxes plain;
    for (size_t i = 0; i < axes.size(); ++i) {
      const WindowAxis &axis = axes[i];
      channels.emplace_back(chosen[i].count);
      taps.emplace_back(chosen[i].taps);
      counts.push_back(ceilDiv(axis.count + axis.before, axis.stride));
      plain.push_back({.taps = taps[i],
                       .dilation = axis.dilation,
                       .before = (taps[i] - 1) * axis.dilation,
                       .count = counts[i]});
    }
    channels.push_back(weight.size(1));
    Indices resultSizes{x.size(0)};
    for (const Indices *part : {&channels, &counts})
      resultSizes.append_range(*part);
    if (product(taps) == 0)
      return expand(literal(x, 0), resultSizes);

    Indices sizes{product(channels), members};
    sizes.append_range(taps);
    Indices at = coordinatesOf(sizes);
    Indices channel = delinearize(at[0], channels);
    Indices source{channel[0] * members + at[1], channel.back()};
    for (size_t i = 0; i < axes.size(); ++i)
      source.push_back((taps[i] - 1 - at[2 + i]) * axes[i].stride + chosen[i].first +
                       channel[1 + i]);
    return reshape(correlate(x, view(weight, sizes, source), plain, groups), resultSizes);
  }

  Expr x, weight;
  WindowAxes axes;
  int64_t groups;
};

/// The size of a transposed convolution's result before any cropping.
Index reachOf(const WindowAxis &axis, const Index &size) {
  return (size - 1) * axis.stride + axis.span();
}

/// With `extra`, the output padding, it is transposed.
Expr convolve(Expr x, Expr weight, MaybeExpr bias, WindowAxes axes, int64_t groups,
              const std::optional<Indices> &extra = {}) {
  Assumptions &assumptions = x.assumptions();
  DType dtype = x.dtype();
  if (weight.dtype() != dtype || dtype == DType::Bool || groups < 1 ||
      !assumptions.equal(mod(weight.size(0), groups), 0) || assumptions.less(weight.size(0), 1) ||
      !assumptions.equal(x.size(1), extra ? weight.size(0) : weight.size(1) * groups))
    fail("cannot convolve {} with the weight {} in {} group{}", x.describe(), weight.describe(),
         groups, groups == 1 ? "" : "s");
  Index outputs = extra ? weight.size(1) * groups : weight.size(0);
  if (bias &&
      (bias->dtype() != dtype || bias->rank() != 1 || !assumptions.equal(bias->size(0), outputs)))
    fail("the bias {} does not fit the weight {}", bias->describe(), weight.describe());
  if (!extra)
    countWindows(x, axes);
  for (size_t i = 0; extra && i < axes.size(); ++i) {
    WindowAxis &axis = axes[i];
    axis.count = reachOf(axis, x.size(2 + i)) + (*extra)[i] - axis.before - axis.after;
    if (assumptions.less(x.size(2 + i), 1) || assumptions.less(axis.count, 1))
      fail("the padding leaves nothing of dimension {} of {}", 2 + i, x.describe());
  }
  Expr result = extra ? Transposed(widen(x), widen(weight), axes, groups).run()
                      : correlate(widen(x), widen(weight), axes, groups);
  if (bias)
    result = result + reshape(widen(*bias), withSize(Indices(x.rank() - 1, 1), 0, bias->size(0)));
  return cast(result, dtype);
}

size_t spatialDimsOf(Expr weight, size_t expected) {
  if (weight.rank() < 3 || (expected != 0 && weight.rank() != expected + 2))
    fail("the weight {} has the wrong number of dimensions", weight.describe());
  return weight.rank() - 2;
}

/// `padding` is a list, or else "valid" or "same". `dims` is zero if the weight may have any.
Expr convolveAsPyTorch(Expr input, Expr weight, MaybeExpr bias, const Indices &stride,
                       const Abstract &padding, const Indices &dilation, int64_t groups,
                       size_t dims, std::optional<Indices> extra = {}) {
  Assumptions &assumptions = input.assumptions();
  dims = spatialDimsOf(weight, dims);
  const auto *mode = std::get_if<std::string>(&padding);
  Indices amounts = mode ? Indices{0} : FromAbstract<Indices>::convert(padding, *input.builder);
  WindowAxes axes =
      makeAxes(assumptions, kernelOf(weight), perAxis(stride, dims, "stride"),
               perAxis(dilation, dims, "dilation"), perAxis(amounts, dims, "padding"));
  if (extra)
    extra = perAxis(*extra, dims, "output_padding");
  for (size_t i = 0; i < dims; ++i) {
    if (mode && *mode != "valid") {
      if (*mode != "same" || axes[i].stride != 1)
        fail("the padding '{}' is not valid with a stride of {}", *mode, axes[i].stride.str());
      padEvenly(axes[i], axes[i].span() - 1, /*oddAfter=*/true);
    }
    if (extra && (assumptions.less((*extra)[i], 0) ||
                  assumptions.lessEqual(max(axes[i].stride, axes[i].dilation), (*extra)[i])))
      fail("the output padding must be less than the stride or the dilation, and not negative");
  }
  return batched(input, dims, [&](Expr x) {
    return std::vector{convolve(x, weight, bias, axes, groups, extra)};
  })[0];
}

Expr convolveTransposedAsOnnx(Expr x, Expr weight, MaybeExpr bias, const std::string &autoPad,
                              const Indices &dilations, int64_t groups, const Indices &pads,
                              const Indices &strides, const Abstract & /*kernelShape*/,
                              const Indices &outputPadding, const Indices &outputShape) {
  size_t dims = spatialDimsOf(weight, 0);
  WindowAxes axes = makeOnnxAxes(x, kernelOf(weight), strides, dilations, pads, autoPad);
  Indices extra = perAxis(outputPadding, dims, "output_padding", Indices{0});
  if (!outputShape.empty() && outputShape.size() != dims && outputShape.size() != dims + 2)
    fail("'output_shape' has {} items for {} spatial dimensions", outputShape.size(), dims);
  for (size_t i = 0; i < dims && (!outputShape.empty() || autoPad.starts_with("SAME")); ++i) {
    Index wanted = outputShape.empty() ? x.size(2 + i) * axes[i].stride
                                       : outputShape[outputShape.size() - dims + i];
    Index excess = reachOf(axes[i], x.size(2 + i)) + extra[i] - wanted;
    // A result that is larger than what the input reaches grows at its end.
    padEvenly(axes[i], max(excess, 0), autoPad == "SAME_UPPER");
    axes[i].after = excess - axes[i].before;
  }
  return convolve(x, weight, bias, axes, groups, extra);
}

} // namespace

void defineConvolutionOps(OpRegistry &ops) {
  constexpr std::string_view operands = "Tensor input, Tensor weight, Tensor? bias=None";
  auto plain = [](size_t dims) {
    return [dims](Expr input, Expr weight, MaybeExpr bias, const Indices &stride,
                  const Abstract &padding, const Indices &dilation, int64_t groups) {
      return convolveAsPyTorch(input, weight, bias, stride, padding, dilation, groups, dims);
    };
  };
  for (size_t dims : {1, 2, 3}) {
    for (std::string_view padding : {"int[1] padding=0", "str padding"})
      ops.define(fmt::format("aten::conv{}d({}, int[1] stride=1, {}, int[1] dilation=1, "
                             "int groups=1) -> Tensor",
                             dims, operands, padding),
                 plain(dims));
    ops.define(fmt::format("aten::conv_transpose{}d({}, int[1] stride=1, int[1] padding=0, "
                           "int[1] output_padding=0, int groups=1, int[1] dilation=1) -> Tensor",
                           dims, operands),
               [dims](Expr input, Expr weight, MaybeExpr bias, const Indices &stride,
                      const Abstract &padding, const Indices &extra, int64_t groups,
                      const Indices &dilation) {
                 return convolveAsPyTorch(input, weight, bias, stride, padding, dilation, groups,
                                          dims, extra);
               });
  }
  ops.define(fmt::format("aten::_convolution_mode({}, int[] stride, str padding, int[] dilation, "
                         "int groups) -> Tensor",
                         operands),
             plain(0));
  for (auto [name, hints] : {std::pair("convolution", ""),
                             std::pair("_convolution", ", bool benchmark, bool deterministic, bool "
                                                       "cudnn_enabled, bool allow_tf32=True")})
    ops.define(fmt::format("aten::{}({}, int[] stride, int[] padding, int[] dilation, "
                           "bool transposed, int[] output_padding, int groups{}) -> Tensor",
                           name, operands, hints),
               [](Expr input, Expr weight, MaybeExpr bias, const Indices &stride,
                  const Abstract &padding, const Indices &dilation, bool transposed,
                  const Indices &extra, int64_t groups) {
                 return convolveAsPyTorch(input, weight, bias, stride, padding, dilation, groups, 0,
                                          transposed ? std::optional(extra) : std::nullopt);
               });

  constexpr std::string_view onnxArguments =
      "Tensor X, Tensor W, Tensor? B=None, *, str auto_pad='NOTSET', int[] dilations=[], "
      "int group=1, int[] pads=[], int[] strides=[], int[] kernel_shape=[]";
  ops.define(fmt::format("onnx::Conv({}) -> Tensor", onnxArguments),
             [](Expr x, Expr weight, MaybeExpr bias, const std::string &autoPad,
                const Indices &dilations, int64_t groups, const Indices &pads,
                const Indices &strides) {
               spatialDimsOf(weight, 0);
               return convolve(x, weight, bias,
                               makeOnnxAxes(x, kernelOf(weight), strides, dilations, pads, autoPad),
                               groups);
             });
  ops.define(
      fmt::format(
          "onnx::ConvTranspose({}, int[] output_padding=[], int[] output_shape=[]) -> Tensor",
          onnxArguments),
      convolveTransposedAsOnnx);
}

} // namespace fusejit
