#include "Ast.h"
#include "fusejit/IR/Scanner.h"

namespace fusejit::torchscript {
namespace {

Expr literal(Datum value) { return {.literal = std::move(value)}; }

Expr wrap(Expr::Kind kind, Expr first, std::string name = {}) {
  Expr result{kind, std::move(name)};
  result.height = first.height + 1;
  result.operands.push_back(std::move(first));
  return result;
}

class SourceParser {
public:
  SourceParser(Scanner &scanner, size_t length, Budget &budget, const DebugRecords &records)
      : scanner(scanner), length(length), budget(budget), records(records) {}

  /// The statements that start in `column`.
  std::vector<Statement> parseStatements(size_t column) {
    NestingGuard guard = scanner.nest();
    std::vector<Statement> statements;
    while (!scanner.atEnd() && scanner.column() >= column) {
      if (scanner.column() > column)
        fail("unexpected indentation");
      if (scanner.sees("import"))
        scanner.skipLine();
      else if (!scanner.accept("pass"))
        statements.push_back(parseStatement());
      expectLineEnd();
    }
    return statements;
  }

private:
  std::string_view place() const { return records.placeAt(length - scanner.rest().size()); }

  void expectLineEnd() const {
    if (!scanner.startsLine())
      scanner.failExpecting("the end of the line");
  }

  /// Takes `token` only if it goes on with the current line.
  bool acceptInLine(std::string_view token) {
    return !scanner.startsLine() && scanner.accept(token);
  }

  std::string parseName() { return std::string(scanner.takeWhile(isWordCharacter, "a name")); }

  std::vector<Statement> parseSuite(size_t outerColumn) {
    scanner.expect(":");
    expectLineEnd();
    if (scanner.atEnd() || scanner.column() <= outerColumn)
      scanner.failExpecting("an indented block");
    return parseStatements(scanner.column());
  }

  Statement parseStatement() {
    budget.spend(sizeof(Statement));
    size_t column = scanner.column();
    Statement statement{.line = scanner.line(), .place = place()};
    if (!parseHeader(statement)) {
      parseSimpleStatement(statement);
      return statement;
    }
    statement.body = parseSuite(column);
    if (statement.kind == Statement::Kind::If && scanner.column() == column &&
        scanner.accept("else"))
      statement.otherwise = parseSuite(column);
    return statement;
  }

  /// Reads up to the colon of a statement that has a body. False for any other statement.
  bool parseHeader(Statement &statement) {
    using enum Statement::Kind;
    if (scanner.accept("if")) {
      statement.kind = If;
      statement.value = parseExpr();
    } else if (scanner.accept("while")) {
      statement.kind = While;
      statement.value = parseExpr();
    } else if (scanner.accept("for")) {
      statement.kind = For;
      statement.target = Expr{Expr::Kind::Name, parseName()};
      scanner.expect("in");
      statement.value = parseExpr();
    } else if (scanner.accept("with")) {
      statement.kind = With;
      statement.value = parseExpr();
      if (scanner.accept("as"))
        statement.target = parseExpr();
    } else if (scanner.accept("def")) {
      statement.kind = Function;
      parseSignature(statement);
    } else if (scanner.accept("class")) {
      statement.kind = Class;
      statement.name = parseName();
      if (scanner.sees("("))
        statement.value = parseExpr();
    } else {
      return false;
    }
    return true;
  }

  void parseSignature(Statement &function) {
    function.name = parseName();
    scanner.expect("(");
    scanner.takeList(")", [&] {
      if (scanner.accept("*"))
        return;
      budget.spend(sizeof(Statement));
      Statement parameter{Statement::Kind::Assign, scanner.line(), parseName()};
      parseAnnotationAndValue(parameter, &SourceParser::parseExpr);
      function.parameters.push_back(std::move(parameter));
    });
    if (scanner.accept("->"))
      function.annotation = parseExpr();
  }

  void parseAnnotationAndValue(Statement &statement, Expr (SourceParser::*parseValue)()) {
    if (acceptInLine(":"))
      statement.annotation = parseExpr();
    if (acceptInLine("="))
      statement.value = (this->*parseValue)();
  }

  void parseSimpleStatement(Statement &statement) {
    for (std::string_view keyword : {"break", "continue", "raise", "assert", "elif", "else", "del"})
      if (scanner.sees(keyword))
        fail("torch.jit.save does not write '{}' here", keyword);
    if (scanner.accept("return")) {
      statement.kind = Statement::Kind::Return;
      statement.value = scanner.startsLine() ? literal({}) : parseBareTuple();
      return;
    }
    Expr first = parseBareTuple();
    parseAnnotationAndValue(statement, &SourceParser::parseBareTuple);
    if (statement.annotation || statement.value) {
      statement.kind = Statement::Kind::Assign;
      statement.target = std::move(first);
    } else {
      statement.value = std::move(first);
    }
  }

  /// An expression, or several with commas and no parentheses.
  Expr parseBareTuple() {
    Expr first = parseExpr();
    if (!scanner.sees(","))
      return first;
    Expr tuple = wrap(Expr::Kind::Tuple, std::move(first));
    while (acceptInLine(",") && !scanner.startsLine() && !scanner.sees("="))
      tuple.operands.push_back(parseExpr());
    return tuple;
  }

  /// A suffix wraps all that precedes it, so a tree can be deeper than the parser ever recursed.
  void measure(Expr &expr) {
    budget.spend(sizeof expr);
    for (const Expr &operand : expr.operands)
      expr.height = std::max(expr.height, operand.height + 1);
    if (expr.height >= maxNesting)
      fail("nesting is deeper than the limit of {} levels", maxNesting);
  }

  Expr parseExpr() {
    NestingGuard guard = scanner.nest();
    std::string_view start = place();
    for (Expr expr = parseAtom();;) {
      measure(expr);
      if (expr.place.empty())
        expr.place = start;
      if (acceptInLine("."))
        expr = wrap(Expr::Kind::Attribute, std::move(expr), parseName());
      else if (acceptInLine("("))
        expr = parseCall(std::move(expr));
      else if (acceptInLine("["))
        expr = parseSubscript(std::move(expr));
      else
        return expr;
    }
  }

  Expr parseCall(Expr callee) {
    Expr call = wrap(Expr::Kind::Call, std::move(callee));
    scanner.takeList(")", [&] {
      Expr argument = parseExpr();
      if (argument.kind == Expr::Kind::Name && scanner.accept("="))
        argument = wrap(Expr::Kind::Keyword, parseExpr(), argument.name);
      else if (call.operands.back().kind == Expr::Kind::Keyword)
        fail("a positional argument follows a keyword argument");
      call.operands.push_back(std::move(argument));
    });
    return call;
  }

  Expr parseSubscript(Expr base) {
    Expr subscript = wrap(Expr::Kind::Subscript, std::move(base));
    subscript.operands.push_back(parseExpr());
    if (scanner.accept(":")) {
      subscript.kind = Expr::Kind::Slice;
      subscript.operands.push_back(parseExpr());
    } else {
      while (scanner.accept(","))
        subscript.operands.push_back(parseExpr());
    }
    scanner.expect("]");
    return subscript;
  }

  Expr parseParenthesised() {
    Expr tuple{Expr::Kind::Tuple};
    bool hasComma = false;
    scanner.takeList(")", [&] {
      tuple.operands.push_back(parseExpr());
      hasComma = hasComma || scanner.sees(",");
    });
    return tuple.operands.size() == 1 && !hasComma ? std::move(tuple.operands.front())
                                                   : std::move(tuple);
  }

  Expr parseDisplay(Expr::Kind kind, std::string_view close) {
    Expr display{kind};
    scanner.takeList(close, [&] {
      display.operands.push_back(parseExpr());
      if (kind == Expr::Kind::Dict) {
        scanner.expect(":");
        display.operands.push_back(parseExpr());
      }
    });
    return display;
  }

  Expr parseAtom() {
    if (!scanner.peekNumber().empty())
      return literal(scanner.takeNumber());
    if (scanner.sees("\"") || scanner.sees("'"))
      return literal(scanner.takeString());
    if (scanner.accept("("))
      return parseParenthesised();
    if (scanner.accept("["))
      return parseDisplay(Expr::Kind::List, "]");
    if (scanner.accept("{"))
      return parseDisplay(Expr::Kind::Dict, "}");
    std::string_view word = scanner.takeWhile(isWordCharacter, "an expression");
    if (word == "True" || word == "False")
      return literal(word == "True");
    return word == "None" ? literal({}) : Expr{Expr::Kind::Name, std::string(word)};
  }

  Scanner &scanner;
  size_t length;
  Budget &budget;
  const DebugRecords &records;
};

} // namespace

std::string Expr::dottedName() const {
  if (kind == Kind::Name)
    return name;
  std::string base = kind == Kind::Attribute ? operands.front().dottedName() : "";
  return base.empty() ? base : base + '.' + name;
}

std::vector<Statement> parseSource(std::string_view text, Budget &budget,
                                   const DebugRecords &records) {
  Scanner scanner(text);
  return scanner.withPosition(
      [&] { return SourceParser(scanner, text.size(), budget, records).parseStatements(1); });
}

} // namespace fusejit::torchscript
