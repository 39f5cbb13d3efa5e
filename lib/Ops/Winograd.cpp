// Winograd's F(2, 3), along both dimensions. In one, inputs d and taps g give two outputs from four
// products:
//
//   m0 = (d0 - d2) g0                   y0 = m0 + m1 + m2
//   m1 = (d1 + d2) (g0 + g1 + g2) / 2   y1 = m1 - m2 + m3
//   m2 = (d2 - d1) (g0 - g1 + g2) / 2
//   m3 = (d3 - d1) g2
//
// So it rounds about as a plain sum does, and each output depends on its own window alone. Larger
// tiles would save more, but spread one huge or infinite input over its neighbours' outputs.

#include "Winograd.h"

namespace fusejit {
namespace {

/// With fewer channels the transforms cost more than they save, and with fewer tiles reading the
/// larger weights does.
constexpr int64_t fewestChannels = 48;
constexpr int64_t fewestTiles = 32;

/// Gives [4, 4, 1, 1, inputs, outputs].
Expr transformWeights(Expr weight) {
  auto transform = [](const std::function<Expr(int64_t)> &tap) {
    Expr ends = tap(0) + tap(2);
    return std::array{tap(0), (ends + tap(1)) * 0.5, (ends - tap(1)) * 0.5, tap(2)};
  };
  Indices sizes{weight.size(1), weight.size(0)};
  Indices at = coordinatesOf(sizes);
  std::vector<std::array<Expr, 4>> rows;
  rows.reserve(3);
  for (int64_t row = 0; row < 3; ++row)
    rows.push_back(transform(
        [&](int64_t column) { return view(weight, sizes, {at[1], at[0], row, column}); }));
  std::vector<Expr> points;
  points.reserve(16);
  for (size_t point = 0; point < 16; ++point)
    points.push_back(transform([&](int64_t row) { return rows[row][point % 4]; })[point / 4]);
  return reshape(stack(points, 0), {4, 4, 1, 1, sizes[0], sizes[1]});
}

/// +1 or -1 along one of `sizes`, by whether `parity` of its coordinate is 0 or 1.
Expr signs(Expr like, const Indices &sizes, size_t dim,
           const std::function<Index(const Index &)> &parity) {
  Indices own = withSize(Indices(sizes.size(), 1), dim, sizes[dim]);
  return cast(like.builder->index(1 - 2 * parity(coordinatesOf(own)[dim]), own), like.dtype());
}

/// Gives [4, 4, batch, down, across, channels] from padded, channels-last pixels.
Expr transformInputs(Expr padded, const WindowAxes &tiles) {
  Indices sizes{4, 4, padded.size(0), tiles[0].count, tiles[1].count, padded.size(3)};
  Indices at = coordinatesOf(sizes);
  auto transform = [&](size_t dim, const std::function<Expr(const Index &)> &d) {
    Expr sign =
        signs(padded, sizes, dim, [](const Index &point) { return min(mod(point + 3, 4), 1); });
    return fma(sign, d(2 - floorDiv(at[dim], 2)), d(at[dim]));
  };
  return transform(0, [&](const Index &row) {
    return transform(1, [&](const Index &column) {
      return view(padded, sizes, {at[2], at[3] * 2 + row, at[4] * 2 + column, at[5]});
    });
  });
}

Expr transformProducts(Expr products, const WindowAxes &axes) {
  Indices sizes{products.size(2), axes[0].count, axes[1].count, products.size(5)};
  Indices at = coordinatesOf(sizes);
  auto transform = [&](size_t dim, const std::function<Expr(const Index &)> &m) {
    auto parity = [](const Index &position) { return mod(position, 2); };
    Index first = parity(at[dim]);
    return fma(signs(products, sizes, dim, parity), m(first + 1), m(first)) + m(first + 2);
  };
  return transform(1, [&](const Index &row) {
    return transform(2, [&](const Index &column) {
      return view(products, sizes,
                  {row, column, at[0], floorDiv(at[1], 2), floorDiv(at[2], 2), at[3]});
    });
  });
}

} // namespace

std::optional<Expr> tryWinograd(Expr x, Expr weight, const WindowAxes &axes) {
  if (axes.size() != 2 || x.dtype() != DType::Float32 || !tensorOf(weight.value) ||
      x.size(1) != weight.size(1) ||
      min(weight.size(0), weight.size(1)).constant() < fewestChannels)
    return std::nullopt;
  WindowAxes tiles = axes;
  for (WindowAxis &axis : tiles) {
    if (axis.taps != 3 || axis.stride != 1 || axis.dilation != 1)
      return std::nullopt;
    axis = {.taps = 4,
            .stride = 2,
            .before = axis.before,
            .after = axis.after + 1,
            .count = ceilDiv(axis.count, 2)};
  }
  if (x.assumptions().hint(x.size(0) * tiles[0].count * tiles[1].count) < fewestTiles)
    return std::nullopt;
  Expr padded = map(ScalarOp::Copy, {padForWindows(channelsLast(x), 1, tiles, literal(x, 0))});
  return channelsSecond(
      transformProducts(matmul(transformInputs(padded, tiles), transformWeights(weight)), axes));
}

} // namespace fusejit
