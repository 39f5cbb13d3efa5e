#include "fusejit/IR/Scanner.h"

#include <algorithm>
#include <charconv>

namespace fusejit {
namespace {

constexpr std::string_view lineEnds = "\r\n";

template <typename Number, typename... Base>
std::optional<Number> parseAs(std::string_view text, Base... base) {
  Number value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value, base...);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

/// Takes the escape that follows a backslash from the front of `text`, which is not empty.
char takeEscape(std::string_view &text) {
  constexpr std::string_view letters = "abfnrtv\\'\"";
  constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\'\"";
  if (size_t found = letters.find(text.front()); found != std::string_view::npos) {
    text.remove_prefix(1);
    return meanings[found];
  }
  std::string_view escape = text.substr(0, 3);
  text.remove_prefix(escape.size());
  if (escape.size() == 3 && escape.front() == 'x')
    if (auto byte = parseAs<uint8_t>(escape.substr(1), 16))
      return static_cast<char>(*byte);
  // PyTorch writes the octal digits of a signed char, so those of a non-ASCII byte lie below '0'.
  if (escape.size() != 3 ||
      !std::ranges::all_of(escape, [](char c) { return c >= '0' - 7 && c <= '7'; }))
    fail("a string has the unknown escape '\\{}'", escape.front());
  return static_cast<char>(((escape[0] - '0') * 64) + ((escape[1] - '0') * 8) + (escape[2] - '0'));
}

} // namespace

std::optional<int64_t> parseInteger(std::string_view text) { return parseAs<int64_t>(text); }

std::optional<Scalar> parseFloat(std::string_view text, DType dtype) {
  // By way of double, a float32 would be rounded twice.
  std::optional<double> value =
      dtype == DType::Float64 ? parseAs<double>(text) : std::optional<double>(parseAs<float>(text));
  return value ? std::optional(Scalar::fromFloat(*value, dtype)) : std::nullopt;
}

Scanner::Scanner(std::string_view text) : text(text) {
  constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(byteOrderMark))
    position = lineStart = byteOrderMark.size();
  skipSpace();
}

void Scanner::step() {
  if (char c = text[position++]; c == '\n' || (c == '\r' && peek() != '\n')) {
    ++lineNumber;
    lineStart = position;
    firstOnLine = true;
  }
}

void Scanner::skipSpace() {
  for (char c = peek(); c == ' ' || (c >= '\t' && c <= '\r') || c == '#'; c = peek()) {
    if (c == '#')
      position = std::min(text.find_first_of(lineEnds, position), text.size());
    else
      step();
  }
}

std::string_view Scanner::take(size_t length) {
  std::string_view token = text.substr(position, length);
  for (size_t taken = 0; taken < token.size(); ++taken)
    step();
  firstOnLine = false;
  skipSpace();
  return token;
}

void Scanner::skipLine() { take(rest().find_first_of(lineEnds)); }

bool Scanner::sees(std::string_view token) const {
  std::string_view next = rest();
  return next.starts_with(token) && !(isWordCharacter(token.back()) && next.size() > token.size() &&
                                      isWordCharacter(next[token.size()]));
}

bool Scanner::accept(std::string_view token) { return sees(token) && !take(token.size()).empty(); }

void Scanner::expect(std::string_view token) {
  if (!accept(token))
    failExpecting(fmt::format("'{}'", token));
}

std::string_view Scanner::peekWhile(bool (*belongs)(char)) const {
  std::string_view next = rest();
  return {next.begin(), std::ranges::find_if_not(next, belongs)};
}

std::string_view Scanner::takeWhile(bool (*belongs)(char), std::string_view what) {
  size_t length = peekWhile(belongs).size();
  if (length == 0)
    failExpecting(what);
  return take(length);
}

std::string_view Scanner::peekNumber() const {
  std::string_view next = rest();
  size_t start = next.starts_with('-') ? 1 : 0;
  size_t end = start;
  auto isExponentSign = [&] {
    return (next[end] == '-' || next[end] == '+') && end > start &&
           (next[end - 1] == 'e' || next[end - 1] == 'E');
  };
  while (end < next.size() && (isNameCharacter(next[end]) || isExponentSign()))
    ++end;
  std::string_view digits = next.substr(start, end - start);
  size_t firstDigit = digits.starts_with('.') ? 1 : 0;
  bool isNumber = digits == "inf" || digits == "nan" ||
                  (firstDigit < digits.size() && isDigit(digits[firstDigit]));
  return next.substr(0, isNumber ? end : 0);
}

Datum Scanner::takeNumber() {
  std::string_view number = peekNumber();
  if (number.empty())
    failExpecting("a number");
  bool isWhole = number.find_first_not_of("-0123456789") == std::string_view::npos;
  std::optional<int64_t> integer = parseInteger(number);
  std::optional<double> real = parseAs<double>(number);
  if (isWhole ? !integer : !real)
    fail("'{}' is not an int64 or a float64", number);
  take(number.size());
  if (!startsLine() && peek() == '+')
    fail("complex numbers are not supported");
  return integer ? Datum(*integer) : Datum(*real);
}

std::string Scanner::takeString() {
  char quote = peek();
  if (quote != '"' && quote != '\'')
    failExpecting("a string");
  std::string value;
  std::string_view unread = rest().substr(1);
  while (!unread.starts_with(quote)) {
    if (unread.size() < 2 || unread.front() == '\n')
      fail("a string has no closing quote");
    char c = unread.front();
    unread.remove_prefix(1);
    value += c == '\\' ? takeEscape(unread) : c;
  }
  take(rest().size() - unread.size() + 1);
  return value;
}

void Scanner::failExpecting(std::string_view what) const {
  if (atEnd())
    fail("expected {}, but the text ends", what);
  if (peek() < ' ' || peek() > '~')
    fail("expected {}, but found the byte {:#04x}", what, static_cast<unsigned char>(peek()));
  size_t length = std::clamp<size_t>(peekWhile(isWordCharacter).size(), 1, 40);
  fail("expected {}, but found '{}'", what, rest().substr(0, length));
}

} // namespace fusejit
