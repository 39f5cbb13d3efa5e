#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace fusejit::cli {

/// Gives nothing unless all of `text` is one Number.
template <typename Number>
std::optional<Number> parseNumber(std::string_view text) {
  Number value{};
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size())
    return std::nullopt;
  return value;
}

} // namespace fusejit::cli
