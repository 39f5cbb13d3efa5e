#include "fusejit/IR/Program.h"

#include "fusejit/Support/Check.h"

#include <fmt/ranges.h>

namespace fusejit {

Object &Program::addObject(std::string className) {
  return *objects.emplace_back(std::make_unique<Object>(Object{std::move(className)}));
}

const Object &Program::root() const {
  require(!objects.empty(), "a program needs a root object");
  return *objects.front();
}

const Function *Program::findMethod(std::string_view className, std::string_view name) const {
  auto found = functions.find(qualify(className, name));
  return found == functions.end() ? nullptr : &found->second;
}

const Function &Program::method(std::string_view name) const {
  if (const Function *function = findMethod(root().className, name))
    return *function;
  std::string others;
  if (auto found = classes.find(root().className); found != classes.end())
    for (const std::string &other : found->second.methods)
      others += (others.empty() ? "; it has: " : ", ") + other;
  fail("the model has no method '{}'{}", name, others);
}

std::string describeDeclared(const Type &type, std::span<const Dimension> dimensions) {
  if (type.kind != Type::Kind::Tensor || !type.dtype)
    return type.str();
  if (!type.sizes)
    return fmt::format("{}[...]", toString(*type.dtype));
  std::vector<std::string> sizes;
  for (const Index &size : *type.sizes) {
    std::string &text = sizes.emplace_back(size.str());
    std::vector<Variable> symbols = size.variables();
    if (symbols.size() == 1 && symbols[0].isSymbol() && symbols[0].id < std::ssize(dimensions)) {
      std::string symbol = Index(symbols[0]).str();
      text.replace(text.find(symbol), symbol.size(), dimensions[symbols[0].id].name);
    }
  }
  return fmt::format("{}[{}]", toString(*type.dtype), fmt::join(sizes, ", "));
}

std::string qualify(std::string_view prefix, std::string_view name) {
  // Following a cycle of objects would otherwise make ever longer paths.
  constexpr size_t maxPrefix = 4096;
  if (prefix.size() > maxPrefix)
    fail("a dotted name is longer than the limit of {} bytes", maxPrefix);
  return prefix.empty() ? std::string(name) : fmt::format("{}.{}", prefix, name);
}

} // namespace fusejit
