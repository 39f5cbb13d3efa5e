// Tensors that follow a formula, and the short-time Fourier transform, whose basis is one.

#include "Families.h"

#include <cmath>
#include <numbers>

namespace fusejit {
namespace {

constexpr double fullTurn = 2 * std::numbers::pi;

Expr counter(Builder &builder, const Index &count, DType dtype) {
  if (builder.assumptions.less(count, 0))
    fail("the length must not be negative");
  return cast(positions(builder, {count}, 0), dtype);
}

/// Measures from the nearer end, so that both are exact.
Expr evenlySpaced(Expr start, Expr end, const Index &count, DType dtype) {
  if (start.rank() > 0 || end.rank() > 0)
    fail("expected numbers as bounds, but got {} and {}", start.describe(), end.describe());
  Expr at = counter(*start.builder, count, dtype);
  Expr first = cast(start, dtype);
  Expr last = cast(end, dtype);
  Expr gaps = sizeLiteral(at, count - 1);
  Expr step = where(gaps > 0, (last - first) / gaps, 0);
  return where(at < sizeLiteral(at, max(floorDiv(count, 2), 1)), fma(step, at, first),
               fma(step, at - gaps, last));
}

/// alpha - beta * cos(x) over one turn.
Expr cosineWindow(Builder &builder, const Index &length, bool periodic, double alpha, double beta,
                  MaybeDType dtype) {
  Expr at = counter(builder, length, DType::Float64);
  Expr angle = at * fullTurn / sizeLiteral(at, periodic ? length : length - 1);
  Expr window = where(sizeLiteral(at, length) > 1, alpha - beta * map(ScalarOp::Cos, {angle}), 1);
  window = cast(window, dtype.value_or(DType::Float32));
  requireFloat(window);
  return window;
}

/// A product of the frames with the windowed basis, which is computed once for a constant window.
/// The last dimension holds the real and the imaginary part.
Expr shortTimeFourier(Expr signal, int64_t size, std::optional<int64_t> hop,
                      std::optional<int64_t> windowLength, MaybeExpr window, bool normalized,
                      std::optional<bool> onesided, std::optional<bool> returnsComplex,
                      std::optional<bool> alignsToWindow) {
  requireFloat(signal);
  if (returnsComplex.value_or(true) || alignsToWindow.value_or(false))
    fail("complex results and align_to_window are not supported; pass return_complex=False");
  Builder &builder = *signal.builder;
  int64_t width = windowLength.value_or(size);
  if (signal.rank() < 1 || signal.rank() > 2 || width <= 0 || width > size ||
      (window && (window->rank() != 1 || !builder.assumptions.equal(window->size(0), width))))
    fail("cannot transform {} in frames of {} with a window of {}", signal.describe(), size, width);
  int64_t margin = (size - width) / 2;
  Expr frames = applyTensorOp("aten::unfold", widen(signal),
                              {Index(-1), Index(size), Index(hop.value_or(size / 4))});
  Indices sizes{width, onesided.value_or(true) ? size / 2 + 1 : size, 2};
  Indices at = coordinatesOf(sizes);
  // In quarters of a step, so that the imaginary part is a cosine too.
  Expr phase = builder.index(mod((at[0] + margin) * at[1], size) * 4 + at[2] * size, sizes);
  Expr basis = map(ScalarOp::Cos, {cast(phase, DType::Float64) * (fullTurn / 4 / size)});
  if (window)
    basis = basis * reshape(cast(*window, DType::Float64), {width, 1, 1});
  basis = cast(normalized ? basis / std::sqrt(size) : basis, frames.dtype());
  Expr result =
      matmul(slice(frames, signal.rank(), margin, width), reshape(basis, {width, sizes[1] * 2}));
  Indices split = withSize(result.sizes(), signal.rank(), sizes[1]);
  split.emplace_back(2);
  return cast(transpose(reshape(result, split), signal.rank() - 1, signal.rank()), signal.dtype());
}

void defineWindows(OpRegistry &ops) {
  // Printed IR passes the dtype by position, so each of PyTorch's overloads needs its own schema.
  auto define = [&](std::string_view name, size_t given, double alpha, double beta) {
    constexpr std::array settings{"", "bool periodic, ", "bool periodic, float alpha, ",
                                  "bool periodic, float alpha, float beta, "};
    ops.define(fmt::format("aten::{}_window(int window_length, {}*, {}) -> Tensor", name,
                           settings[given], factoryOptions),
               [=](Builder &builder, const Index &length, std::span<const Abstract> rest) {
                 auto setting = [&](size_t position, double usual) {
                   return position < given ? FromAbstract<double>::convert(rest[position], builder)
                                           : usual;
                 };
                 return cosineWindow(builder, length, setting(0, 1) != 0, setting(1, alpha),
                                     setting(2, beta),
                                     FromAbstract<MaybeDType>::convert(rest[given], builder));
               });
  };
  for (size_t given : {0, 1})
    define("hann", given, 0.5, 0.5);
  for (size_t given : {0, 1, 2, 3})
    define("hamming", given, 0.54, 0.46);
  constexpr std::string_view frames = "Tensor self, int n_fft, int? hop_length=None, "
                                      "int? win_length=None, Tensor? window=None";
  constexpr std::string_view results = "bool normalized=False, bool? onesided=None, "
                                       "bool? return_complex=None, bool? align_to_window=None";
  ops.define(fmt::format("aten::stft({}, {}) -> Tensor", frames, results), shortTimeFourier);
  ops.define(
      fmt::format("aten::stft.center({}, bool center=True, str pad_mode='reflect', {}) -> Tensor",
                  frames, results),
      [](Expr self, const Index &size, std::span<const Abstract> rest) {
        constexpr size_t centres = 3;
        Index margin = rest[centres].get<bool>() ? floorDiv(size, 2) : 0;
        std::vector<Abstract> others{size};
        others.insert(others.end(), rest.begin(), rest.begin() + centres);
        others.insert(others.end(), rest.begin() + centres + 2, rest.end());
        Expr padded =
            applyTensorOp("aten::pad", self, {tupleOf({margin, margin}), rest[centres + 1]});
        return applyTensorOp("aten::stft", padded, others);
      });
}

} // namespace

void defineSequenceOps(OpRegistry &ops) {
  constexpr std::string_view range = "Scalar start, Scalar end, int steps";
  ops.define(fmt::format("aten::linspace({}, *, {}) -> Tensor", range, factoryOptions),
             [](Expr start, Expr end, const Index &count, MaybeDType asked) {
               DType dtype = asked.value_or(DType::Float32);
               return cast(evenlySpaced(cast(start, dtype), cast(end, dtype), count,
                                        isFloat(dtype) ? computeType(dtype) : DType::Float64),
                           dtype);
             });
  ops.define(
      fmt::format("aten::logspace({}, float base=10.0, *, {}) -> Tensor", range, factoryOptions),
      [](Expr start, Expr end, const Index &count, double base, MaybeDType asked) {
        DType dtype = asked.value_or(DType::Float32);
        Expr exponents = evenlySpaced(cast(start, dtype), cast(end, dtype), count, DType::Float64);
        return cast(map(ScalarOp::Pow, {literal(exponents, base), exponents}), dtype);
      });
  auto eye = [](Builder &builder, const Index &rows, const Index &columns, MaybeDType dtype) {
    return cast(equal(unsqueeze(counter(builder, rows, DType::Int64), 1),
                      counter(builder, columns, DType::Int64)),
                dtype.value_or(DType::Float32));
  };
  ops.define(fmt::format("aten::eye(int n, *, {}) -> Tensor", factoryOptions),
             [=](Builder &builder, const Index &n, MaybeDType dtype) {
               return eye(builder, n, n, dtype);
             });
  ops.define(fmt::format("aten::eye.m(int n, int m, *, {}) -> Tensor", factoryOptions), eye);
  defineWindows(ops);
}

} // namespace fusejit
