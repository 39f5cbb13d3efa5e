#include "Upgraders.h"

#include "fusejit/Support/Check.h"

#include <algorithm>
#include <utility>

namespace fusejit::torchscript {
namespace {

// The front end knows no types, so these decide by their arguments, once specialised.
constexpr std::string_view source = R"(
def is_integral(x: Any) -> bool:
  if isinstance(x, Tensor):
    is_float = torch.is_floating_point(x)
  else:
    is_float = isinstance(x, float)
  return torch.__not__(is_float)
def truncates(a: Any, b: Any) -> bool:
  result = False
  if isinstance(a, Tensor):
    if __upgraders__.is_integral(a):
      result = __upgraders__.is_integral(b)
  return result
def div(a: Any, b: Any):
  if __upgraders__.truncates(a, b):
    result = torch.div(a, b, rounding_mode="trunc")
  else:
    result = torch.div(a, b)
  return result
def div_(a: Any, b: Any):
  if __upgraders__.truncates(a, b):
    result = torch.div_(a, b, rounding_mode="trunc")
  else:
    result = torch.div_(a, b)
  return result
def full(size: List[int], fill_value: number, dtype: Optional[int]=None,
    layout: Optional[int]=None, device: Optional[Device]=None, pin_memory: Optional[bool]=None):
  if torch.__is__(dtype, None):
    fill_value = float(fill_value)
  return torch.full(size, fill_value, dtype=dtype, layout=layout, device=device,
                    pin_memory=pin_memory)
def steps(count: Optional[int]):
  if torch.__is__(count, None):
    count = 100
  return count
)";

Expr upgrader(std::string name) {
  return {
      Expr::Kind::Attribute, std::move(name), {{Expr::Kind::Name, std::string(upgraderModule)}}};
}

size_t positionalCount(const Expr &call) {
  return std::ranges::count_if(
      call.arguments(), [](const Expr &argument) { return argument.kind != Expr::Kind::Keyword; });
}

/// The argument that is passed at `position` or by `keyword`, or null.
Expr *findArgument(Expr &call, std::string_view keyword, size_t position = -1) {
  if (position < positionalCount(call))
    return &call.operands[position + 1];
  for (Expr &argument : call.operands)
    if (argument.kind == Expr::Kind::Keyword && argument.name == keyword)
      return &argument.operands.front();
  return nullptr;
}

void upgradeDivision(Expr &call) {
  if (findArgument(call, "rounding_mode"))
    return;
  if (call.arguments().size() != 2 || positionalCount(call) != 2)
    fail("aten::div with 'out' or other keywords, in an archive older than version 4, is not "
         "supported; load and save the model with a current PyTorch");
  call.operands.front() = upgrader(call.operands.front().name);
}

void upgradeSteps(Expr &call) {
  if (Expr *steps = findArgument(call, "steps", 2)) {
    Expr count = std::exchange(*steps, {Expr::Kind::Call, "", {upgrader("steps")}});
    steps->operands.push_back(std::move(count));
  } else {
    call.operands.push_back({Expr::Kind::Keyword, "steps", {{.literal = int64_t{100}}}});
  }
}

void upgrade(Expr &expr, int64_t version) {
  for (Expr &operand : expr.operands)
    upgrade(operand, version);
  if (expr.kind != Expr::Kind::Call)
    return;
  std::string callee = expr.operands.front().dottedName();
  if (callee.starts_with("ops.aten."))
    callee.replace(0, std::string_view("ops.aten").size(), "torch");
  if ((callee == "torch.div" || callee == "torch.div_") && version < 4)
    upgradeDivision(expr);
  else if (callee == "torch.full" && version < 5 && !findArgument(expr, "out"))
    expr.operands.front() = upgrader("full");
  else if ((callee == "torch.linspace" && version < 8) ||
           (callee == "torch.logspace" && version < 9))
    upgradeSteps(expr);
}

} // namespace

std::string_view upgraderSource() { return source; }

void upgradeOperators(std::vector<Statement> &statements, int64_t version) {
  for (Statement &statement : statements) {
    if (statement.value)
      upgrade(*statement.value, version);
    upgradeOperators(statement.body, version);
    upgradeOperators(statement.otherwise, version);
  }
}

} // namespace fusejit::torchscript
