#include "fusejit/IR/Program.h"

#include "fusejit/Support/Check.h"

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

std::string qualify(std::string_view prefix, std::string_view name) {
  // Following a cycle of objects would otherwise make ever longer paths.
  constexpr size_t maxPrefix = 4096;
  if (prefix.size() > maxPrefix)
    fail("a dotted name is longer than the limit of {} bytes", maxPrefix);
  return prefix.empty() ? std::string(name) : fmt::format("{}.{}", prefix, name);
}

} // namespace fusejit
