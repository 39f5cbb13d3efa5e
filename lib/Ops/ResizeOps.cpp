// Resizing, one dimension at a time. The tables of positions and weights are primitives too, so
// they fold for fixed sizes and need no new plan for changing ones.

#include "Resampling.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace fusejit {
namespace {

using Name = const std::string &;

/// One of PyTorch's upsample ops.
struct Upsampling {
  /// None for the nearest element.
  std::optional<Filter> filter;
  /// Whether a nearest element is found from centres, and whether a filter widens.
  bool exact = false, antialias = false;

  Expr operator()(Expr x, const Indices &sizes, bool alignsCorners,
                  const std::vector<Scale> &scales) const {
    Assumptions &assumptions = x.assumptions();
    bool fits = x.rank() == sizes.size() + 2 && sizes.size() == scales.size();
    for (size_t i = 0; fits && i < sizes.size(); ++i)
      fits = assumptions.less(0, sizes[i]) && assumptions.less(0, x.size(i + 2));
    if (!fits)
      fail("cannot resize {} to {} positive sizes", x.describe(), scales.size());
    if (filter)
      requireFloat(x);
    Expr result = filter ? widen(x) : x;
    for (size_t i = sizes.size(); i-- > 0;) {
      Scale scale = scales[i] && *scales[i] > 0 && !alignsCorners ? scales[i] : std::nullopt;
      result = filter ? interpolate(result, i + 2, sizes[i], alignsCorners, scale)
                      : nearest(result, i + 2, sizes, scale);
    }
    return cast(result, x.dtype());
  }

  Expr nearest(Expr x, size_t dim, const Indices &sizes, Scale scale) const {
    Assumptions &assumptions = x.assumptions();
    const Index &size = sizes[dim - 2];
    // For small images, PyTorch lets sizes that stay or double overrule the scale.
    if (scale && !wholeFactor(x.size(dim), size, scale) && !exact && sizes.size() == 2 &&
        (assumptions.equal(size, x.size(dim)) || assumptions.equal(size, x.size(dim) * 2)) &&
        assumptions.lessEqual(sizes[0] + sizes[1], 128))
      scale = std::nullopt;
    // Only the step for a power of two is exact in floating point.
    if (auto factor = wholeFactor(x.size(dim), size, scale);
        factor && std::has_single_bit(static_cast<uint64_t>(*factor)))
      return repeatEach(x, dim, *factor);
    Expr places = cast(positions(*x.builder, {size}, 0), DType::Float32);
    Expr step = stepOf(places, x.size(dim), size, scale);
    return pickAlong(x, dim, map(ScalarOp::Floor, {(exact ? places + 0.5 : places) * step}));
  }

  Expr interpolate(Expr x, size_t dim, const Index &size, bool alignsCorners, Scale scale) const {
    const Index &from = x.size(dim);
    bool ignoresScale = antialias || filter->kind == Filter::Kind::Linear;
    if (scale && *scale != 1 ? ignoresScale && x.assumptions().equal(from, size) : from == size)
      return x;
    Index span = alignsCorners ? from - 1 : from;
    Index parts = alignsCorners ? max(size - 1, 1) : size;
    if (alignsCorners && antialias && x.assumptions().equal(size, 1))
      span = 0;
    Expr step = stepOf(x, span, parts, scale);
    Expr places = cast(positions(*x.builder, {size}, 0), x.dtype());
    if (antialias)
      return resampleAlong(x, dim, (places + 0.5) * step - 0.5, *filter,
                           Widening{maximum(step, 1), shrinkage(span, parts, scale)}, true);
    Expr coordinates = alignsCorners ? places * step : fma(places + 0.5, step, literal(x, -0.5));
    if (filter->kind == Filter::Kind::Linear)
      coordinates = maximum(coordinates, 0);
    return resampleAlong(x, dim, coordinates, *filter, std::nullopt, false);
  }

  Expr operator()(Expr x, const std::optional<Indices> &sizes, bool alignsCorners,
                  const std::optional<std::vector<double>> &factors, size_t count,
                  bool recomputesScales = false) const {
    if (sizes.has_value() == factors.has_value() || x.rank() != count + 2 ||
        (factors && factors->size() != count))
      fail("expected a tensor of {} dimensions, and either {} sizes or as many scale factors",
           count + 2, count);
    Indices wanted = sizes.value_or(Indices());
    std::vector<Scale> scales(count);
    for (size_t i = 0; factors && i < count; ++i) {
      wanted.push_back(scaledSize(x.assumptions(), x.size(i + 2), (*factors)[i], DType::Float64));
      scales[i] = recomputesScales ? Scale() : (*factors)[i];
    }
    return (*this)(x, wanted, alignsCorners, scales);
  }
};

constexpr Filter linear{Filter::Kind::Linear};
constexpr Filter cubic{Filter::Kind::Cubic};
constexpr Filter smoothCubic{Filter::Kind::Cubic, -0.5};

void defineUpsampling(OpRegistry &ops, std::string_view name, size_t count, Upsampling upsample) {
  using Sizes = const std::optional<Indices> &;
  using Factors = const std::optional<std::vector<double>> &;
  auto define = [&](std::string_view leading, std::string_view trailing, auto body) {
    ops.define(fmt::format("aten::{}({}, {}{}) -> Tensor", name, leading,
                           upsample.filter ? "bool align_corners, " : "", trailing),
               body);
  };
  std::string_view scales =
      std::array{"float? scales=None", "float? scales_h=None, float? scales_w=None",
                 "float? scales_d=None, float? scales_h=None, float? scales_w=None"}[count - 1];
  // One body serves any number of scales by taking them as they were bound.
  auto bySizes = [=](Builder &builder, std::span<const Abstract> arguments) {
    std::vector<Scale> given;
    for (const Abstract &scale : arguments.last(count))
      given.push_back(FromAbstract<Scale>::convert(scale, builder));
    return upsample(FromAbstract<Expr>::convert(arguments[0], builder),
                    FromAbstract<Indices>::convert(arguments[1], builder),
                    upsample.filter && arguments[2].get<bool>(), given);
  };
  define("Tensor self, int[] output_size", scales, bySizes);
  constexpr std::string_view leading = "Tensor input, int[]? output_size";
  if (upsample.filter)
    define(leading, "float[]? scale_factors", [=](Expr x, Sizes sizes, bool aligns, Factors by) {
      return upsample(x, sizes, aligns, by, count);
    });
  else
    define(leading, "float[]? scale_factors",
           [=](Expr x, Sizes sizes, Factors by) { return upsample(x, sizes, false, by, count); });
}

/// What scripting makes of F.interpolate.
Expr interpolate(Expr x, const Abstract &size, const Abstract &factor, Name mode,
                 std::optional<bool> alignsCorners, std::optional<bool> recomputes,
                 bool antialias) {
  if (x.rank() < 3 || x.rank() > 5)
    fail("expected three to five dimensions, but got {}", x.describe());
  size_t count = x.rank() - 2;
  auto sizes = FromAbstract<std::optional<Indices>>::convert(size, *x.builder);
  auto factors = FromAbstract<std::optional<std::vector<double>>>::convert(factor, *x.builder);
  if (sizes && !size.isSequence())
    sizes->resize(count, Index(sizes->front()));
  if (factors && !factor.isSequence())
    factors = std::vector(count, factors->front());
  if (mode == "area") {
    for (size_t i = 0; factors && i < std::min(count, factors->size()); ++i)
      (sizes ? *sizes : sizes.emplace())
          .push_back(scaledSize(x.assumptions(), x.size(i + 2), (*factors)[i], DType::Float64));
    Indices wanted = sizes.value_or(Indices());
    return applyTensorOp(fmt::format("aten::adaptive_avg_pool{}d", count), x,
                         {tupleOf({wanted.begin(), wanted.end()})});
  }
  Upsampling upsample{.exact = mode == "nearest-exact", .antialias = antialias};
  if (mode == std::array{"linear", "bilinear", "trilinear"}[count - 1])
    upsample.filter = linear;
  else if (mode == "bicubic" && count == 2)
    upsample.filter = antialias ? smoothCubic : cubic;
  else if (mode != "nearest" && !upsample.exact)
    fail("the mode '{}' cannot resize {}", mode, x.describe());
  return upsample(x, sizes, upsample.filter && alignsCorners.value_or(false), factors, count,
                  recomputes.value_or(false));
}

} // namespace

void defineResizeOps(OpRegistry &ops) {
  for (size_t count : {1, 2, 3}) {
    defineUpsampling(ops, fmt::format("upsample_nearest{}d", count), count, {});
    defineUpsampling(ops, fmt::format("_upsample_nearest_exact{}d", count), count, {.exact = true});
    defineUpsampling(
        ops, fmt::format("upsample_{}linear{}d", std::array{"", "bi", "tri"}[count - 1], count),
        count, {linear});
  }
  defineUpsampling(ops, "upsample_bicubic2d", 2, {cubic});
  for (auto [name, filter] : {std::pair("bilinear", linear), std::pair("bicubic", smoothCubic),
                              std::pair("lanczos", Filter{Filter::Kind::Lanczos})})
    defineUpsampling(ops, fmt::format("_upsample_{}2d_aa", name), 2,
                     {.filter = filter, .antialias = true});
  ops.define("aten::__interpolate(Tensor input, int[1]? size=None, float[1]? scale_factor=None, "
             "str mode='nearest', bool? align_corners=None, bool? recompute_scale_factor=None, "
             "bool antialias=False) -> Tensor",
             interpolate);
}

} // namespace fusejit
