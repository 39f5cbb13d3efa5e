#include "fusejit/Transforms/Specialize.h"

#include "Interpreter.h"

#include <algorithm>

namespace fusejit {
namespace {

/// Rewrites the symbols of `pattern`, and says whether any changed.
bool substitute(Pattern &pattern, Variable symbol, const Index &value) {
  bool changed = false;
  auto rewrite = [&](Index &index) {
    changed |= index.uses(symbol);
    index = index.substitute(symbol, value);
  };
  rewrite(pattern.number);
  for (auto *indices : {&pattern.type.sizes, &pattern.type.strides})
    if (*indices)
      std::ranges::for_each(**indices, rewrite);
  for (Pattern &item : pattern.items)
    changed |= substitute(item, symbol, value);
  return changed;
}

/// Removes from `arguments` each symbol that a guard equates with a constant or an earlier symbol.
bool unifySymbols(std::vector<Pattern> &arguments, const std::vector<Guard> &guards) {
  bool changed = false;
  for (auto [kind, lhs, rhs] : guards) {
    if (lhs.isConstant() || (rhs.asVariable() && lhs.asVariable() < rhs.asVariable()))
      std::swap(lhs, rhs);
    if (kind == Guard::Kind::Equal && lhs.asVariable() && (rhs.isConstant() || rhs.asVariable()))
      for (Pattern &argument : arguments)
        changed |= substitute(argument, *lhs.asVariable(), rhs);
  }
  return changed;
}

} // namespace

Specialization specialize(const Region &region, std::vector<Pattern> arguments,
                          Assumptions &assumptions, const SpecializeOptions &options) {
  // Sizes that must be equal are better spelled alike, so that they can share loops.
  for (;;) {
    Specialization result = interpret(region, arguments, assumptions, options);
    if (!unifySymbols(arguments, assumptions.guards()))
      return result;
  }
}

} // namespace fusejit
