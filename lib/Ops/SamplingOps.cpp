// Sampling at the points of a grid, and the grids of affine maps.

#include "Resampling.h"

namespace fusejit {
namespace {

/// In the order of PyTorch's numbers.
enum class Mode : uint8_t { Linear, Nearest, Cubic };
enum class Padding : uint8_t { Zeros, Border, Reflection };

class GridSampler {
public:
  GridSampler(Mode mode, Padding padding, bool alignsCorners)
      : mode(mode), padding(padding), alignsCorners(alignsCorners) {}

  /// The last dimension of `grid` holds coordinates between -1 and 1, the innermost first.
  Expr operator()(Expr input, Expr grid) const {
    Assumptions &assumptions = input.assumptions();
    requireFloat(grid);
    size_t rank = input.rank();
    bool fits = rank > 2 && grid.rank() == rank && assumptions.equal(grid.size(0), input.size(0)) &&
                assumptions.equal(grid.sizes().back(), static_cast<int64_t>(rank) - 2);
    for (size_t dim = 2; fits && dim < rank; ++dim)
      fits = assumptions.less(0, input.size(dim));
    if (!fits)
      fail("cannot sample {} at the grid {}", input.describe(), grid.describe());
    Indices points(grid.sizes().begin(), grid.sizes().end() - 1);
    points[0] = input.size(0);
    points.insert(points.begin() + 1, 1);
    grid = widen(grid);
    std::vector<Tap> taps{{input.builder->index(0)}};
    for (size_t dim = 2; dim < rank; ++dim) {
      Expr unit = slice(grid, rank - 1, static_cast<int64_t>(rank - 1 - dim), 1);
      taps = refine(taps, reshape(unit, points), input.size(dim));
    }
    Expr planes = reshape(
        input, {input.size(0), input.size(1), product(std::span(input.sizes()).subspan(2))});
    Indices sizes = withSize(points, 1, input.size(1));
    Indices at = coordinatesOf(sizes);
    MaybeExpr sum;
    for (const Tap &tap : taps) {
      Expr value = gather(planes, sizes, {at[0], at[1], gatheredIndex(0)}, {tap.position});
      value = tap.inside ? where(*tap.inside, value, 0) : value;
      value = tap.weight ? cast(value, grid.dtype()) * *tap.weight : value;
      sum = sum ? *sum + value : value;
    }
    return cast(*sum, input.dtype());
  }

private:
  /// An element that each point reads.
  struct Tap {
    Expr position;
    MaybeExpr weight, inside;
  };

  Expr padded(Expr at, Expr size) const {
    if (padding == Padding::Zeros)
      return at;
    if (padding == Padding::Reflection) {
      double edge = alignsCorners ? 0 : -0.5;
      Expr period = (alignsCorners ? size - 1 : size) * 2;
      Expr distance = abs(at - edge);
      Expr rest = distance - map(ScalarOp::Trunc, {distance / period}) * period;
      at = minimum(rest, period - rest) + edge;
    }
    return minimum(where(at > 0, at, 0), size - 1);
  }

  /// Combines each tap with each of one more dimension.
  std::vector<Tap> refine(const std::vector<Tap> &taps, Expr unit, const Index &count) const {
    Expr size = sizeLiteral(unit, count);
    Expr at = alignsCorners ? (unit + 1) * ((size - 1) / 2) : (unit + 1) * (size / 2) - 0.5;
    if (mode != Mode::Cubic)
      at = padded(at, size);
    Filter filter{mode == Mode::Cubic ? Filter::Kind::Cubic : Filter::Kind::Linear};
    bool blends = mode != Mode::Nearest;
    Expr base = map(blends ? ScalarOp::Floor : ScalarOp::Round, {at});
    std::vector<Tap> refined;
    for (int64_t offset = 1 - filter.radius(); offset <= (blends ? filter.radius() : 0); ++offset) {
      Expr place = base + offset;
      Expr position = clampedPositions(mode == Mode::Cubic ? padded(place, size) : place, count);
      Expr weight = filter(at - base - offset);
      Expr inside = (place >= 0) & (place < size);
      for (Tap tap : taps) {
        tap.position = tap.position * unit.builder->index(count) + position;
        if (blends)
          tap.weight = tap.weight ? *tap.weight * weight : weight;
        if (padding == Padding::Zeros)
          tap.inside = tap.inside ? *tap.inside & inside : inside;
        refined.push_back(tap);
      }
    }
    return refined;
  }

  Mode mode;
  Padding padding;
  bool alignsCorners;
};

Expr affineGrid(Expr theta, const Indices &size, bool alignsCorners) {
  Assumptions &assumptions = theta.assumptions();
  requireFloat(theta);
  int64_t count = std::ssize(size) - 2;
  bool fits = (count == 2 || count == 3) && theta.rank() == 3 &&
              assumptions.equal(theta.size(0), size[0]) &&
              assumptions.equal(theta.size(1), count) &&
              assumptions.equal(theta.size(2), count + 1);
  for (size_t dim = 2; fits && dim < size.size(); ++dim)
    fits = assumptions.lessEqual(0, size[dim]);
  if (!fits)
    fail("{} is no batch of affine maps for {} sizes", theta.describe(), size.size());
  Indices sizes{theta.size(0)};
  sizes.insert(sizes.end(), size.begin() + 2, size.end());
  sizes.emplace_back(count);
  Indices each(sizes.size(), 1);
  each.front() = sizes.front();
  each.back() = count;
  auto column = [&](int64_t n) { return reshape(slice(widen(theta), 2, n, 1), each); };
  Expr grid = column(count);
  for (int64_t axis = 0; axis < count; ++axis) {
    size_t dim = count - axis;
    Expr length = sizeLiteral(grid, sizes[dim]);
    Expr twice = cast(positions(*theta.builder, sizes, dim), grid.dtype()) * 2 - (length - 1);
    grid = grid + twice / (alignsCorners ? maximum(length - 1, 1) : length) * column(axis);
  }
  return cast(grid, theta.dtype());
}

} // namespace

void defineSamplingOps(OpRegistry &ops) {
  for (const char *suffix : {"", "_2d", "_3d"})
    ops.define(
        fmt::format("aten::grid_sampler{}(Tensor input, Tensor grid, "
                    "int interpolation_mode, int padding_mode, bool align_corners) -> Tensor",
                    suffix),
        [](Expr input, Expr grid, int64_t mode, int64_t padding, bool alignsCorners) {
          if (mode < 0 || mode > 2 || padding < 0 || padding > 2)
            fail("the interpolation mode {} or the padding mode {} is unknown", mode, padding);
          if (input.dtype() != grid.dtype())
            fail("{} and the grid {} differ in dtype", input.describe(), grid.describe());
          return GridSampler(static_cast<Mode>(mode), static_cast<Padding>(padding),
                             alignsCorners)(input, grid);
        });
  ops.define("onnx::GridSample(Tensor X, Tensor grid, *, int align_corners=0, str mode='linear', "
             "str padding_mode='zeros') -> Tensor",
             [](Expr x, Expr grid, int64_t alignsCorners, const std::string &mode,
                const std::string &padding) {
               // Before opset 20, the modes are 'bilinear' and 'bicubic'.
               bool isLinear = mode.ends_with("linear");
               if ((!isLinear && mode != "nearest" && !mode.ends_with("cubic")) ||
                   (padding != "zeros" && padding != "border" && padding != "reflection"))
                 fail("the mode '{}' or the padding mode '{}' is unknown", mode, padding);
               return GridSampler(isLinear            ? Mode::Linear
                                  : mode == "nearest" ? Mode::Nearest
                                                      : Mode::Cubic,
                                  padding == "zeros"    ? Padding::Zeros
                                  : padding == "border" ? Padding::Border
                                                        : Padding::Reflection,
                                  alignsCorners != 0)(x, grid);
             });
  ops.define("aten::affine_grid_generator(Tensor theta, int[] size, bool align_corners) -> Tensor",
             affineGrid);
  ops.define("onnx::AffineGrid(Tensor theta, Tensor size, *, int align_corners=0) -> Tensor",
             [](Expr theta, Expr size, int64_t alignsCorners) {
               return affineGrid(theta, integersOf(size), alignsCorners != 0);
             });
}

} // namespace fusejit
