#pragma once

#include "fusejit/IR/Nesting.h"
#include "fusejit/Support/Datum.h"

#include <optional>
#include <string>
#include <string_view>

// The lexer of both text IR and TorchScript source, which spell their words, numbers, strings and
// comments alike. A parser asks for the token that it expects.

namespace fusejit {

constexpr bool isDigit(char c) { return c >= '0' && c <= '9'; }

/// Letters, digits, '_' and the bytes of non-ASCII characters.
constexpr bool isWordCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || isDigit(c) || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

/// What the name of a value or a class consists of.
constexpr bool isNameCharacter(char c) { return isWordCharacter(c) || c == '.'; }

/// Nothing unless all of `text` is a number in range. A float may be "inf" or "nan".
std::optional<int64_t> parseInteger(std::string_view text);
std::optional<Scalar> parseFloat(std::string_view text, DType dtype);

/// Always rests at the start of a token, past any white space and `#` comments.
class Scanner {
public:
  explicit Scanner(std::string_view text);

  bool atEnd() const { return position == text.size(); }
  /// The text from the next token on.
  std::string_view rest() const { return text.substr(position); }
  /// The next token's first character, or zero at the end.
  char peek() const { return atEnd() ? '\0' : text[position]; }
  /// Both count from 1.
  size_t line() const { return lineNumber; }
  size_t column() const { return position - lineStart + 1; }
  /// Whether the next token is the first on its line. The end counts as one.
  bool startsLine() const { return firstOnLine || atEnd(); }

  /// Whether `token` comes next. A word must not be the start of a longer one.
  bool sees(std::string_view token) const;
  /// Takes `token` if it comes next.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// Takes `length` characters, whatever they are.
  std::string_view take(size_t length);
  void skipLine();

  /// The run of characters that comes next, which may be empty.
  std::string_view peekWhile(bool (*belongs)(char)) const;
  /// Takes a run that is not empty. `what` names it for the error.
  std::string_view takeWhile(bool (*belongs)(char), std::string_view what);
  /// The number that comes next, with its sign, or else nothing.
  std::string_view peekNumber() const;
  /// Takes a number, which is an int64 if it is all digits and otherwise a float64.
  Datum takeNumber();
  /// Takes a string in single or double quotes, and resolves its escapes.
  std::string takeString();

  /// Calls `parseItem` for each comma-separated item, and takes `close`. A last comma is allowed.
  template <typename ParseItem>
  void takeList(std::string_view close, const ParseItem &parseItem) {
    while (!accept(close)) {
      parseItem();
      if (!accept(",") && !sees(close))
        failExpecting(fmt::format("',' or '{}'", close));
    }
  }

  [[nodiscard]] NestingGuard nest() { return NestingGuard(depth); }
  [[noreturn]] void failExpecting(std::string_view what) const;

  /// Runs `parse`, and puts the line and column at which it stopped in front of any error.
  template <typename Parse>
  auto withPosition(const Parse &parse) {
    try {
      return parse();
    } catch (const Error &error) {
      fail("line {}, column {}: {}", line(), column(), error.what());
    }
  }

private:
  void step();
  void skipSpace();

  std::string_view text;
  size_t position = 0;
  size_t lineNumber = 1;
  size_t lineStart = 0;
  bool firstOnLine = true;
  size_t depth = 0;
};

} // namespace fusejit
