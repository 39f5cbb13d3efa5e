// Most changes of single bytes break JSON's syntax, and so test only the library that parses it.

#include "Harness.h"

namespace fusejit::fuzz {
namespace {

constexpr std::string_view oddValues[] = {"null",
                                          "true",
                                          "[]",
                                          "{}",
                                          "\"\"",
                                          "0",
                                          "1",
                                          "-1",
                                          "13",
                                          "0.5",
                                          "1e300",
                                          "4294967296",
                                          "9223372036854775807",
                                          "-9223372036854775808",
                                          "18446744073709551615"};

/// The value that follows a random colon or opening bracket. It may be empty.
std::string_view pickValue(std::string_view text, Random &random) {
  size_t begin = text.find_first_of(":[", random() % (text.size() + 1));
  begin = begin == std::string_view::npos ? 0 : begin + 1;
  size_t end = begin;
  bool inString = false;
  for (int depth = 0; end < text.size(); ++end) {
    char c = text[end];
    if (inString && c == '\\')
      ++end;
    else if (c == '"')
      inString = !inString;
    else if (!inString && (c == '[' || c == '{'))
      ++depth;
    else if (!inString && (c == ']' || c == '}'))
      --depth;
    if (depth < 0 || (depth == 0 && c == ',' && !inString))
      break;
  }
  return text.substr(begin, end - begin);
}

/// Another value of the same key, which probably has the same schema.
std::string_view pickNamesake(std::string_view text, std::string_view value, Random &random) {
  auto keyOf = [&](std::string_view of) {
    constexpr size_t compared = 6;
    size_t end = of.data() - text.data();
    return end < compared ? "" : text.substr(end - compared, compared);
  };
  constexpr int attempts = 64;
  std::string_view other = pickValue(text, random);
  for (int i = 0; i < attempts && (keyOf(other) != keyOf(value) || other == value); ++i)
    other = pickValue(text, random);
  return other;
}

std::string replacementFor(std::string_view text, std::string_view value, Random &random) {
  switch (random() % 6) {
  case 0:
    return std::string(oddValues[random() % std::size(oddValues)]);
  case 1:
    return std::string(pickValue(text, random));
  case 2:
    if (value.starts_with('['))
      return '[' + std::string(pickValue(value, random)) + (value == "[]" ? "" : ",") +
             std::string(value.substr(1));
    [[fallthrough]];
  case 3:
    if (value.size() >= 2 && value.starts_with('"'))
      return '"' + mutateBytes(std::string(value.substr(1, value.size() - 2))) + '"';
    [[fallthrough]];
  default:
    return std::string(pickNamesake(text, value, random));
  }
}

} // namespace

std::string mutateJson(std::string_view text, Random &random) {
  std::string_view value = pickValue(text, random);
  return std::string(text).replace(value.data() - text.data(), value.size(),
                                   replacementFor(text, value, random));
}

} // namespace fusejit::fuzz
