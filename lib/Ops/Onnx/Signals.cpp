// Windows and Fourier transforms. A transform is a product with its matrix, in float64, which suits
// the short frames of audio models.

#include "Onnx.h"

#include <cmath>
#include <numbers>

namespace fusejit::onnx {
namespace {

constexpr double turn = 2 * std::numbers::pi;
/// Its matrix takes 2 GiB for each of the real and imaginary parts.
constexpr int64_t longestTransform = 1 << 14;

Expr inDoubles(Expr x) { return cast(x, DType::Float64); }
Expr cos(Expr x) { return map(ScalarOp::Cos, {x}); }

/// The sum of a constant and two cosines.
Expr window(Expr size, int64_t isPeriodic, MaybeDType dtype, std::array<double, 3> weights) {
  Index length = integerOf(size);
  if (size.assumptions().less(length, 1))
    fail("the size must be positive");
  Expr at = inDoubles(positions(*size.builder, {length}, 0));
  Expr angle = at * turn / sizeLiteral(at, isPeriodic ? length : length - 1);
  return cast(weights[0] - weights[1] * cos(angle) + weights[2] * cos(angle * 2),
              dtype.value_or(DType::Float32));
}

/// Transforms [..., position, 1 or 2], cut or padded with zeros to `length`. One side of a spectrum
/// stands for a real signal, in either direction.
Expr transform(Expr signal, int64_t length, bool isInverse, bool isOneSided) {
  Assumptions &assumptions = signal.assumptions();
  size_t last = signal.rank() - 1;
  int64_t parts = assumptions.pin(signal.size(last));
  if (parts != 2 && parts != 1)
    fail("the last dimension of {} must hold a real or a complex number", signal.describe());
  if (length < 1 || length > longestTransform)
    fail("a transform's length must be 1 to {}, but it is {}", longestTransform, length);
  bool givesReal = isInverse && isOneSided;
  int64_t side = length / 2 + 1;
  int64_t taken = std::min(assumptions.pin(signal.size(last - 1)), givesReal ? side : length);
  Indices sizes{taken, isOneSided && !isInverse ? side : length};
  Builder &builder = *signal.builder;
  Indices at = coordinatesOf(sizes);
  Expr angle = inDoubles(builder.index(mod(at[0] * at[1], length), sizes)) *
               ((isInverse ? turn : -turn) / static_cast<double>(length));
  Expr weight = literal(angle, isInverse ? 1 / static_cast<double>(length) : 1);
  // Each frequency but the two real ones also stands for its mirror image.
  if (givesReal)
    weight = where(equal(builder.index(mod(at[0] * 2, length), sizes), 0), weight, weight * 2);
  Expr cosines = cos(angle) * weight;
  Expr sines = map(ScalarOp::Sin, {angle}) * weight;
  auto times = [&](int64_t part, Expr matrix) {
    Expr x = squeeze(slice(slice(signal, last - 1, 0, taken), last, part, 1), {last});
    return applyTensorOp("aten::matmul", inDoubles(x), {matrix});
  };
  Exprs result{times(0, cosines), times(0, sines)};
  if (parts == 2)
    result = {result[0] - times(1, sines), result[1] + times(1, cosines)};
  result.erase(result.begin() + (givesReal ? 1 : 2), result.end());
  return stack(result, -1);
}

Expr fourier(Expr x, MaybeExpr length, MaybeExpr axis, int64_t isInverse, int64_t isOneSided) {
  requireFloat(x);
  Assumptions &assumptions = x.assumptions();
  size_t dim = existingDim(x, axis ? assumptions.pin(integerOf(*axis)) : -2);
  if (dim + 1 == x.rank())
    fail("the last dimension holds complex numbers, and cannot be transformed");
  Index own = isInverse && isOneSided ? (x.size(dim) - 1) * 2 : x.size(dim);
  Expr result =
      transform(transpose(x, dim, x.rank() - 2), assumptions.pin(length ? integerOf(*length) : own),
                isInverse, isOneSided);
  return cast(transpose(result, dim, x.rank() - 2), x.dtype());
}

Expr shortTimeFourier(Expr x, Expr frameStep, MaybeExpr weights, MaybeExpr frameLength,
                      int64_t isOneSided) {
  requireFloat(x);
  x = x.rank() == 2 ? unsqueeze(x, 2) : x;
  requireRank(x, 3, "signal");
  if (weights)
    requireRank(*weights, 1, "window");
  Assumptions &assumptions = x.assumptions();
  int64_t step = assumptions.pin(integerOf(frameStep));
  int64_t length = assumptions.pin(frameLength ? integerOf(*frameLength)
                                   : weights   ? product(weights->sizes())
                                               : x.size(1));
  if (step < 1 || length < 1 || assumptions.less(x.size(1), length))
    fail("{} has no frames of {} at steps of {}", x.describe(), length, step);
  Indices sizes{x.size(0), floorDiv(x.size(1) - length, step) + 1, length, x.size(2)};
  Indices at = coordinatesOf(sizes);
  Expr frames = inDoubles(view(x, sizes, {at[0], at[1] * step + at[2], at[3]}));
  if (weights)
    frames = frames * expand(alongDim(inDoubles(*weights), 2, 4), sizes);
  return cast(transform(frames, length, /*isInverse=*/false, isOneSided), x.dtype());
}

/// Triangles whose corners are whole frequency bins, evenly spaced on the mel scale.
Expr melWeights(Expr bandCount, Expr length, Expr rate, Expr lowest, Expr highest,
                MaybeDType dtype) {
  Builder &builder = *length.builder;
  Index bands = integerOf(bandCount);
  if (builder.assumptions.less(bands, 0) || builder.assumptions.less(integerOf(length), 0))
    fail("the number of bands and the length must not be negative");
  constexpr double knee = 700;
  auto number = [](Expr x) { return inDoubles(scalarFrom(x)); };
  auto mel = [&](Expr hertz) { return map(ScalarOp::Log1p, {number(hertz) / knee}); };
  Expr band = inDoubles(positions(builder, {bands}, 0));
  Expr spacing = (mel(highest) - mel(lowest)) / sizeLiteral(band, bands + 2);
  auto corner = [&](int which) {
    Expr hertz = map(ScalarOp::Expm1, {mel(lowest) + (band + which) * spacing}) * knee;
    return map(ScalarOp::Floor, {(number(length) + 1) * hertz / number(rate)});
  };
  Expr bin = inDoubles(positions(builder, {floorDiv(integerOf(length), 2) + 1, 1}, 0));
  Expr slope = where(bin < corner(1), (bin - corner(0)) / (corner(1) - corner(0)),
                     (corner(2) - bin) / (corner(2) - corner(1)));
  return cast(where(equal(bin, corner(1)), 1, maximum(0, slope)), dtype.value_or(DType::Float32));
}

} // namespace

void defineSignalOps(OpRegistry &ops) {
  auto schema = [](std::string_view name, std::string_view more = "") {
    return fmt::format("onnx::{}Window(Tensor size, *, int periodic=1, "
                       "ScalarType? output_datatype=None{}) -> Tensor",
                       name, more);
  };
  ops.define(schema("Hann"), [](Expr size, int64_t isPeriodic, MaybeDType dtype) {
    return window(size, isPeriodic, dtype, {0.5, 0.5, 0});
  });
  ops.define(schema("Blackman"), [](Expr size, int64_t isPeriodic, MaybeDType dtype) {
    return window(size, isPeriodic, dtype, {0.42, 0.5, 0.08});
  });
  ops.define(schema("Hamming", ", float alpha=0.54, float beta=0.46"),
             [](Expr size, int64_t isPeriodic, MaybeDType dtype, double alpha, double beta) {
               return window(size, isPeriodic, dtype, {alpha, beta, 0});
             });
  ops.define("onnx::DFT(Tensor input, Tensor? dft_length=None, Tensor? axis=None, *, "
             "int inverse=0, int onesided=0) -> Tensor",
             fourier);
  ops.define("onnx::STFT(Tensor signal, Tensor frame_step, Tensor? window=None, "
             "Tensor? frame_length=None, *, int onesided=1) -> Tensor",
             shortTimeFourier);
  ops.define("onnx::MelWeightMatrix(Tensor num_mel_bins, Tensor dft_length, Tensor sample_rate, "
             "Tensor lower_edge_hertz, Tensor upper_edge_hertz, *, "
             "ScalarType? output_datatype=None) -> Tensor",
             melWeights);
}

} // namespace fusejit::onnx
