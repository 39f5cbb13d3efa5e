#include "RandomTensor.h"

#include "ParseNumber.h"
#include "fusejit/Support/Check.h"

#include <cmath>

namespace fusejit::cli {
namespace {

/// Removes and returns what precedes `separator`, or everything if there is none.
std::string_view takeUntil(std::string_view &text, std::string_view separator) {
  std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + separator.size(), text.size()));
  return taken;
}

template <typename Number>
Number expectNumber(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  if (std::optional<Number> number = parseNumber<Number>(text))
    return *number;
  fail("'{}' is not {}", text, std::is_integral_v<Number> ? "an integer" : "a number");
}

TensorSpec::Range parseRange(std::string_view text, DType dtype) {
  std::string_view lowText = takeUntil(text, "..");
  if (isFloat(dtype)) {
    auto low = Scalar::fromFloat(expectNumber<double>(lowText), dtype);
    auto high = Scalar::fromFloat(expectNumber<double>(text), dtype);
    if (double width = high.toFloat() - low.toFloat(); width > 0 && std::isfinite(width))
      return {low, high};
  } else {
    auto low = expectNumber<int64_t>(lowText);
    auto high = expectNumber<int64_t>(text);
    auto fits = [&](int64_t value) {
      return Scalar::fromInt(value, dtype).toInt() == value && (isSigned(dtype) || value >= 0);
    };
    if (low < high && fits(low) && fits(high - 1))
      return {Scalar::fromInt(low), Scalar::fromInt(high)};
  }
  fail("the range is empty or does not fit {}", toString(dtype));
}

template <typename Draw>
Tensor generate(const TensorSpec &spec, Draw draw) {
  Tensor tensor = Tensor::empty(spec.dtype, spec.sizes);
  for (int64_t position = 0, count = tensor.numel(); position < count; ++position)
    draw().store(tensor.as<std::byte>() + position * byteSize(spec.dtype));
  return tensor;
}

} // namespace

std::optional<TensorSpec> parseTensorSpec(std::string_view text) {
  std::optional<DType> dtype = parseDType(takeUntil(text, "["));
  if (!dtype)
    return std::nullopt;
  bool closed = text.contains(']');
  std::string_view sizes = takeUntil(text, "]");
  if (!closed || (!text.empty() && !text.starts_with(':')))
    fail("expected a form such as float32[1,128] or int64[1,16]:0..1000");

  TensorSpec spec{*dtype};
  while (!sizes.empty())
    spec.sizes.append(expectNumber<int64_t>(takeUntil(sizes, ",")));
  if (!text.empty())
    spec.range = parseRange(text.substr(1), *dtype);
  return spec;
}

Tensor randomTensor(const TensorSpec &spec, std::mt19937_64 &generator) {
  if (!isFloat(spec.dtype)) {
    auto [low, high] = spec.range.value_or(TensorSpec::Range{Scalar(), Scalar::fromInt(2)});
    std::uniform_int_distribution<int64_t> uniform(low.toInt(), high.toInt() - 1);
    return generate(spec, [&] { return Scalar::fromInt(uniform(generator), spec.dtype); });
  }
  if (!spec.range) {
    std::normal_distribution<double> normal;
    return generate(spec, [&] { return Scalar::fromFloat(normal(generator), spec.dtype); });
  }
  std::uniform_real_distribution<double> uniform(spec.range->low.toFloat(),
                                                 spec.range->high.toFloat());
  return generate(spec, [&] {
    // Rounding to a narrow dtype can reach the excluded end.
    Scalar value = Scalar::fromFloat(uniform(generator), spec.dtype);
    return value.toFloat() < uniform.max() ? value : spec.range->low;
  });
}

} // namespace fusejit::cli
