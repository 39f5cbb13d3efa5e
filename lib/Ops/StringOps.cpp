// Strings. As in TorchScript, they are bytes, and only ASCII letters have a case.

#include "Families.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

namespace fusejit {
namespace {

using Text = const std::string &;
using MaybeText = const std::optional<std::string> &;
using Values = std::vector<Abstract>;
constexpr size_t nowhere = std::string::npos;
constexpr const char *whitespace = " \n\t\f\v\r";

std::string formatBraces(Builder &builder, Text pattern, const Values &values) {
  std::string result;
  size_t done = 0;
  for (size_t used = 0, at = 0; (at = pattern.find("{}", done)) != nowhere; done = at + 2) {
    if (used == values.size())
      fail("too few arguments for format string: {}", pattern);
    result += pattern.substr(done, at - done) + values[used++].text(builder.assumptions);
  }
  return result + pattern.substr(done);
}

std::string formatOne(Builder &builder, char specifier, const Abstract &value) {
  bool integral = specifier == 'd' || specifier == 'i';
  if (specifier == 's' || (integral && value.is<Index>()) ||
      (specifier == 'c' && value.is<std::string>() && value.get<std::string>().size() == 1))
    return value.text(builder.assumptions);
  if (std::string_view("dieEfF").find(specifier) == nowhere || !value.isNumber())
    fail("the specifier %{} cannot format {}", specifier, value.describe());
  double number = FromAbstract<double>::convert(value, builder);
  if (integral)
    return truncate(number).str();
  return specifier == 'e'   ? fmt::format("{:e}", number)
         : specifier == 'E' ? fmt::format("{:E}", number)
                            : fmt::format("{:f}", number);
}

std::string formatPercents(Builder &builder, Text pattern, const Values &given) {
  const Values &values =
      given.size() == 1 && given[0].isContainer(Type::Kind::Tuple) ? given[0].items() : given;
  std::string result;
  size_t used = 0;
  for (size_t at = 0; at < pattern.size(); ++at) {
    bool specifies = pattern[at] == '%';
    at += specifies;
    if (!specifies || pattern[at] == '%')
      result += pattern[at];
    else if (at == pattern.size())
      fail("incomplete format specifier");
    else if (used == values.size())
      fail("too few arguments for format string");
    else
      result += formatOne(builder, pattern[at], values[used++]);
  }
  if (used != values.size())
    fail("too many arguments for format string");
  return result;
}

/// The part that a search looks in, and where it starts. An end of -1 is the string's own.
std::pair<std::string_view, int64_t> searched(Text self, int64_t start, int64_t end) {
  int64_t size = std::ssize(self);
  start = start < 0 ? std::max<int64_t>(0, size + start) : start;
  end = end < 0 ? size + end + 1 : std::min(end, size);
  return {start < end ? std::string_view(self).substr(start, end - start) : "", start};
}

std::vector<std::string> split(Text self, MaybeText separator, int64_t most) {
  std::vector<std::string> pieces;
  size_t done = 0;
  if (!separator) {
    // TorchScript ignores the limit here.
    for (size_t at = 0; (at = self.find_first_not_of(whitespace, done)) != nowhere;) {
      done = self.find_first_of(whitespace, at);
      pieces.push_back(self.substr(at, done - at));
    }
    return pieces;
  }
  if (separator->empty())
    fail("ValueError: empty separator");
  for (size_t at = 0; std::ssize(pieces) != most && (at = self.find(*separator, done)) != nowhere;
       done = at + separator->size())
    pieces.push_back(self.substr(done, at - done));
  pieces.push_back(self.substr(done));
  return pieces;
}

std::string join(Text separator, const std::vector<std::string> &pieces) {
  return fmt::to_string(fmt::join(pieces, separator));
}

template <typename Number>
Number parse(Text text, std::string_view complaint) {
  size_t start = std::min(text.find_first_not_of(whitespace), text.size());
  start += text[start] == '+' && text[start + 1] != '-';
  Number number{};
  auto [end, error] = std::from_chars(text.data() + start, text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    fail("{}: '{}'", complaint, text);
  return number;
}

void defineSearches(OpRegistry &ops) {
  auto schema = [](std::string_view name, std::string_view result) {
    return fmt::format("aten::{}(str self, str substr, int start=0, int end=-1) -> {}", name,
                       result);
  };
  for (bool last : {false, true}) {
    ops.define(schema(last ? "rfind" : "find", "int"),
               [last](Text self, Text wanted, int64_t start, int64_t end) {
                 auto [part, offset] = searched(self, start, end);
                 size_t at = last ? part.rfind(wanted) : part.find(wanted);
                 return Index(at == nowhere ? -1 : offset + static_cast<int64_t>(at));
               });
    ops.define(schema(last ? "endswith" : "startswith", "bool"),
               [last](Text self, Text wanted, int64_t start, int64_t end) {
                 std::string_view part = searched(self, start, end).first;
                 return last ? part.ends_with(wanted) : part.starts_with(wanted);
               });
  }
}

void defineEdits(OpRegistry &ops) {
  ops.define("aten::add(str a, str b) -> str", [](Text a, Text b) { return a + b; });
  ops.define("aten::split(str self, str? separator=None, int max=-1) -> str[]", split);
  ops.define("aten::join(str self, str[] values) -> str", join);
  ops.define("aten::replace(str self, str old, str new, int max=-1) -> str",
             [](Text self, Text old, Text replacement, int64_t most) {
               return join(replacement, split(self, old, most));
             });
  for (std::string_view side : {"", "l", "r"})
    ops.define(fmt::format("aten::{}strip(str self, str chars=' \n\t\f\v') -> str", side),
               [side](std::string self, Text dropped) {
                 if (side != "l")
                   self.erase(self.find_last_not_of(dropped) + 1);
                 if (side != "r")
                   self.erase(0, self.find_first_not_of(dropped));
                 return self;
               });
  for (char first : {'a', 'A'})
    ops.define(fmt::format("aten::{}(str self) -> str", first == 'a' ? "upper" : "lower"),
               [first](std::string self) {
                 for (char &letter : self)
                   if (letter >= first && letter < first + 26)
                     letter ^= 'a' ^ 'A';
                 return self;
               });
}

void defineSequence(OpRegistry &ops) {
  ops.define("aten::len(str s) -> int", [](Text s) { return Index(std::ssize(s)); });
  ops.define("aten::__getitem__(str s, int index) -> str",
             [](Builder &builder, Text s, int64_t at) {
               return s.substr(wrapSubscript(builder.assumptions, at, std::ssize(s)).constant(), 1);
             });
  ops.define("aten::slice(str string, int? start=None, int? end=None, int step=1) -> str",
             [](Text s, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step) {
               std::string result;
               for (int64_t at : slicePositions(std::ssize(s), start, end, step))
                 result += s[at];
               return result;
             });
  ops.define("aten::list(str t) -> str[]", [](Text s) {
    std::vector<std::string> letters;
    for (char letter : s)
      letters.emplace_back(1, letter);
    return letters;
  });
  ops.define("aten::lt(str a, str b) -> bool", [](Text a, Text b) { return a < b; });
  ops.define("aten::le(str a, str b) -> bool", [](Text a, Text b) { return a <= b; });
  ops.define("aten::gt(str a, str b) -> bool", [](Text a, Text b) { return a > b; });
  ops.define("aten::ge(str a, str b) -> bool", [](Text a, Text b) { return a >= b; });
}

} // namespace

void defineStringOps(OpRegistry &ops) {
  defineSearches(ops);
  defineEdits(ops);
  defineSequence(ops);
  ops.define("aten::str(t a) -> str",
             [](Builder &builder, const Abstract &a) { return a.text(builder.assumptions); });
  ops.define("aten::format(str self, ...) -> str", formatBraces);
  ops.define("aten::percentFormat(str self, ...) -> str", formatPercents);
  ops.define("aten::Int(str a) -> int", [](Text a) {
    return Index(parse<int64_t>(a, "invalid literal for int() with base 10"));
  });
  ops.define("aten::Float(str a) -> float",
             [](Text a) { return parse<double>(a, "could not convert string to float"); });
  // The library never prints.
  ops.define("aten::warn(str message, int stacklevel=2) -> ()", [] { return None(); });
  ops.define("prim::Print(...) -> ()", [] { return None(); });
}

} // namespace fusejit
