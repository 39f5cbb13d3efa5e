#include "Guards.h"

#include "Translator.h"

#include "fusejit/IR/Scanner.h"

namespace fusejit::pt2 {
namespace {

struct Operator {
  std::string_view token, name;
  int precedence;
};

constexpr int notPrecedence = 3;
constexpr int comparisonPrecedence = 4;
constexpr int signPrecedence = 7;
/// A token comes before those that start it.
constexpr Operator operators[] = {{"or", "or_", 1},      {"and", "and_", 2},  {"==", "eq", 4},
                                  {"!=", "ne", 4},       {"<=", "le", 4},     {">=", "ge", 4},
                                  {"<", "lt", 4},        {">", "gt", 4},      {"+", "add", 5},
                                  {"-", "sub", 5},       {"**", "pow", 8},    {"*", "mul", 6},
                                  {"//", "floordiv", 6}, {"/", "truediv", 6}, {"%", "mod", 6}};

class GuardParser {
public:
  GuardParser(NodeWriter &out, const std::string &code, const InputsByPath &inputs)
      : out(out), in(code), inputs(inputs) {}

  Value *parse() {
    Value *result = expression(0);
    if (!in.atEnd())
      in.failExpecting("an operator");
    return result;
  }

private:
  Value *apply(std::string_view name, const Values &operands) {
    std::optional<std::string> kind = opForPython(name);
    if (!kind)
      fail("the function '{}' is not supported", name);
    return out.emit(*kind, operands);
  }

  /// Takes the operators that bind more tightly than `looser`.
  Value *expression(int looser) {
    NestingGuard guard = in.nest();
    Value *left = in.accept("not") ? apply("sym_not", {expression(notPrecedence)})
                  : in.accept("-") ? apply("neg", {expression(signPrecedence)})
                                   : atom();
    Value *compared = nullptr;
    for (;;) {
      const Operator *next =
          std::ranges::find_if(operators, [&](const Operator &op) { return in.sees(op.token); });
      if (next == std::end(operators) || next->precedence <= looser)
        return left;
      in.expect(next->token);
      Value *right = expression(next->precedence);
      bool compares = next->precedence == comparisonPrecedence;
      // In a <= b <= c, the second comparison is of b.
      left = compares && compared ? apply("and_", {left, apply(next->name, {compared, right})})
                                  : apply(next->name, {left, right});
      compared = compares ? right : nullptr;
    }
  }

  Value *atom() {
    if (in.accept("(")) {
      Value *inner = expression(0);
      in.expect(")");
      return inner;
    }
    if (isDigit(in.peek()))
      return number();
    if (in.accept("L"))
      return input();
    std::string_view name = in.takeWhile(isNameCharacter, "a value");
    if (name == "True" || name == "False")
      return out.constant(name == "True");
    name.remove_prefix(name.rfind('.') + 1);
    in.expect("(");
    Values operands;
    in.takeList(")", [&] { operands.push_back(expression(0)); });
    while ((name == "min" || name == "max") && operands.size() > 2) {
      operands[0] = apply(name, {operands[0], operands.back()});
      operands.pop_back();
    }
    return apply(name, operands);
  }

  /// Scanner::takeNumber would read "1 + 2" as the start of a complex number.
  Value *number() {
    std::string_view text = in.take(in.peekNumber().size());
    std::optional<Scalar> real = parseFloat(text, DType::Float64);
    if (!real)
      in.failExpecting("a number");
    std::optional<int64_t> whole = parseInteger(text);
    return whole ? out.integer(*whole) : out.constant(real->toFloat());
  }

  std::string subscript() {
    std::string key = in.accept("-") ? "-" : "";
    key += isDigit(in.peek()) ? std::string(in.takeWhile(isDigit, "a key")) : in.takeString();
    in.expect("]");
    return key;
  }

  Value *input() {
    std::string path;
    while (!in.sees(".size(") && (in.sees("[") || in.sees(".")))
      path += "/" + (in.take(1) == "[" ? subscript()
                                       : std::string(in.takeWhile(isWordCharacter, "a field")));
    auto found = inputs.find(path);
    // The model may take *args, whose items are named "args_0" and on, or **kwargs.
    if (size_t second = path.find('/', 1); second != std::string::npos)
      for (const std::string &other :
           {std::string(path).replace(second, 1, "_"), path.substr(second)})
        found = found == inputs.end() ? inputs.find(other) : found;
    if (found == inputs.end())
      fail("it names no input");
    if (!in.accept(".size()["))
      return found->second;
    Value *dim = number();
    in.expect("]");
    return out.emit("aten::size", {found->second, dim}, {Type::Kind::Int});
  }

  NodeWriter &out;
  Scanner in;
  const InputsByPath &inputs;
};

} // namespace

void checkGuard(NodeWriter &out, const std::string &code, const InputsByPath &inputs) {
  // Where an input lies in memory does not change a result here.
  if (code.contains(".stride()") || code.contains(".storage_offset()"))
    return;
  out.place = "the inputs";
  Value *holds = withPlace(fmt::format("cannot check the guard {}", code),
                           [&] { return GuardParser(out, code, inputs).parse(); });
  out.append("prim::CheckEqual", {holds, out.constant(true), out.constant(code)});
}

} // namespace fusejit::pt2
