#include "fusejit/CodeGen/Schedule/Kernel.h"

#include <fmt/format.h>

namespace fusejit::kernel {
namespace {

std::string name(const Reg &reg) { return fmt::format("%{}", reg.id); }
std::string name(const Index &index) { return index.str(); }
std::string name(const Address &at) { return fmt::format("b{}[{}]", at.buffer, at.offset.str()); }

std::string definition(const Reg &reg) {
  return fmt::format("{} : {}{} = ", name(reg), toString(reg.dtype),
                     reg.lanes > 1 ? fmt::format("x{}", reg.lanes) : "");
}

std::string access(int lanes, const Index &stride, const Active &active) {
  return (lanes > 1 && stride != 1 ? " stride " + stride.str() : "") +
         (active ? " active " + active->str() : "");
}

class Printer {
public:
  std::string text;

  void print(const Body &body) {
    ++depth;
    for (const Statement &statement : body)
      std::visit([&](const auto &s) { print(s); },
                 static_cast<const Statement::variant &>(statement));
    --depth;
  }

private:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args &&...args) {
    text += std::string(2 * depth, ' ') + fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  void print(const Constant &s) {
    if (isFloat(s.value.dtype()))
      line("{}{:.9g}", definition(s.result), s.value.toFloat());
    else
      line("{}{}", definition(s.result), s.value.decimal());
  }
  void print(const Ramp &s) {
    line("{}ramp {} step {}", definition(s.result), name(s.base), name(s.step));
  }
  void print(const Mask &s) { line("{}mask {}", definition(s.result), name(s.count)); }
  void print(const Compute &s) {
    std::string operands;
    for (const Reg &operand : s.operands)
      operands += (operands.empty() ? "" : ", ") + name(operand);
    line("{}{} {}", definition(s.result), info(s.op).name, operands);
  }
  void print(const Lookup &s) { line("{}lookup {}", definition(s.result), name(s.index)); }
  void print(const Fold &s) {
    line("{}fold {} {}", definition(s.result), info(s.op).name, name(s.value));
  }
  void print(const Load &s) {
    line("{}load {}{}", definition(s.result), name(s.from),
         access(s.result.lanes, s.stride, s.active));
  }
  void print(const Gather &s) {
    line("{}gather b{}[{}]{}", definition(s.result), s.buffer, name(s.offsets),
         access(1, 1, s.active));
  }
  void print(const Store &s) {
    line("store {} to {}{}", name(s.value), name(s.to), access(s.value.lanes, s.stride, s.active));
  }
  void print(const Transpose &s) {
    line("transpose {} x {} from {} to {}", name(s.rows), name(s.columns), name(s.from),
         name(s.to));
  }
  void print(const Let &s) {
    line("let {} = {}", name(Index(s.variable)),
         std::visit([](const auto &value) { return name(value); }, s.value));
  }
  void print(const Fail &s) {
    line("fail {} if {} with {}, {}", s.site, name(s.condition), name(s.index), name(s.size));
  }
  void print(const Loop &s) {
    std::string carried;
    for (const Carried &value : s.carried)
      carried += fmt::format(" carry {} = {}", name(value.current), name(value.initial));
    line("for {} in [{}, {}) step {}{}:", name(Index(s.variable)), name(s.begin), name(s.end),
         name(s.step), carried);
    print(s.body);
    for (const Carried &value : s.carried)
      line("{}last {}", definition(value.result), name(value.next));
  }
  void print(const IfZero &s) {
    line("if {} == 0:", name(s.condition));
    print(s.body);
  }
  void print(const TileMultiply &s) {
    line("tile {} x {}: {} = {}{} @ {} depth {}{} accumulate {}", name(s.rows), s.columns,
         name(s.c), name(s.a), s.rowOffsets ? " rows " + name(*s.rowOffsets) : "", name(s.b),
         s.runs == 1 ? "" : name(s.runs) + " x ", name(s.depth), name(s.accumulate));
  }

  size_t depth = 0;
};

} // namespace

std::string print(const Kernel &kernel) {
  Printer printer;
  printer.text = fmt::format("kernel of {} items, {} bytes of scratch:\n", name(kernel.items),
                             name(kernel.scratchBytes));
  for (size_t i = 0; i < kernel.buffers.size(); ++i) {
    const auto &[dtype, offset] = kernel.buffers[i];
    printer.text += fmt::format("  b{} : {}{}\n", i, toString(dtype),
                                offset ? " in scratch at " + offset->str() : "");
  }
  printer.print(kernel.body);
  return printer.text;
}

} // namespace fusejit::kernel
