#include "Spelling.h"

#include <charconv>

namespace fusejit {
namespace {

template <typename Float>
std::optional<Scalar> parseAs(std::string_view text, DType dtype) {
  Float value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end())
    return std::nullopt;
  return Scalar::fromFloat(value, dtype);
}

} // namespace

std::optional<Scalar> parseFloat(std::string_view text, DType dtype) {
  // By way of double, a float32 would be rounded twice.
  return dtype == DType::Float64 ? parseAs<double>(text, dtype) : parseAs<float>(text, dtype);
}

} // namespace fusejit
