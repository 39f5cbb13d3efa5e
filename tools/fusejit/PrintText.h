#pragma once

#include <fmt/format.h>

#include <cctype>

namespace fusejit::cli {

/// Like fmt::print, for text from a model, whose control characters a terminal must not obey.
template <typename... Arguments>
void printText(std::FILE *stream, fmt::format_string<Arguments...> format,
               Arguments &&...arguments) {
  std::string text;
  for (char c : fmt::format(format, std::forward<Arguments>(arguments)...)) {
    bool controls = std::iscntrl(static_cast<unsigned char>(c)) && c != '\n' && c != '\t';
    text += controls ? fmt::format("\\x{:02x}", c) : std::string{c};
  }
  fmt::print(stream, "{}", text);
}

} // namespace fusejit::cli
