#include "fusejit/Transforms/Specialize.h"

#include "fusejit/Ops/Registry.h"
#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit {
namespace {

/// The nodes that the interpreter handles itself, and not through the registry.
bool isStructural(const Node &node) {
  return node.is(kinds::constant) || node.is("prim::If") || node.is("prim::RaiseException") ||
         node.is("prim::ListUnpack") || node.is("prim::TupleUnpack") || node.is("prim::isinstance");
}

bool isKnown(const Node &node) {
  return isStructural(node) || OpRegistry::builtin().knows(node.kind());
}

[[noreturn]] void reportUnknownOps(const Graph &graph) {
  std::map<std::string, std::vector<const Node *>> unknown;
  walk(graph.block(), [&](const Node *node) {
    if (!isKnown(*node))
      unknown[node->kind()].push_back(node);
  });
  std::string list;
  for (const auto &[kind, nodes] : unknown) {
    list += "\n  " + kind;
    if (!nodes[0]->place.empty())
      list += " at " + nodes[0]->place;
    if (nodes.size() > 1)
      list += fmt::format(" ({} uses)", nodes.size());
  }
  fail("the model uses ops that are not supported:{}", list);
}

std::string placeOf(const Node &node) {
  return node.place.empty() ? node.kind() : fmt::format("{} ({})", node.place, node.kind());
}

class Interpreter {
public:
  Interpreter(const Graph &source, Assumptions &assumptions)
      : source(source), builder(graph->block().returnNode(), assumptions) {}

  Specialization run(std::span<const Pattern> arguments) {
    require(arguments.size() == source.inputs().size(), "each input has an argument");
    for (size_t i = 0; i < arguments.size(); ++i)
      values.emplace(source.inputs()[i], enter(arguments[i], source.inputs()[i]->name));
    std::vector<Abstract> results = interpret(source.block());
    Pattern result = withPlace("the model's result", [&] {
      return leave(results.size() == 1 ? results[0]
                                       : Abstract::container(Type::Kind::Tuple, results));
    });
    return {std::move(graph), std::move(result)};
  }

private:
  Abstract enter(const Pattern &pattern, const std::string &name) {
    switch (pattern.type.kind) {
    case Type::Kind::Tensor: {
      Value *input = graph->block().addInput(pattern.type);
      input->name = name;
      return TensorObject({&builder, input}, /*external=*/true);
    }
    case Type::Kind::Int:
      return pattern.number;
    case Type::Kind::Float:
      if (pattern.number.isConstant())
        return std::bit_cast<double>(pattern.number.constant());
      return SymbolicFloat{pattern.number};
    case Type::Kind::List:
    case Type::Kind::Tuple:
    case Type::Kind::Dict: {
      std::vector<Abstract> items;
      items.reserve(pattern.items.size());
      for (const Pattern &item : pattern.items)
        items.push_back(enter(item, name));
      return Abstract::container(pattern.type.kind, std::move(items));
    }
    default:
      return Abstract::of(pattern.constant, builder);
    }
  }

  Pattern leave(const Abstract &value) {
    if (value.is<TensorObject>()) {
      Expr tensor = value.get<TensorObject>().read();
      graph->block().addOutput(tensor.value);
      return {Type::tensor(tensor.dtype(), tensor.sizes())};
    }
    if (value.is<Index>())
      return {{Type::Kind::Int}, value.get<Index>()};
    if (value.is<double>())
      return {{Type::Kind::Float}, std::bit_cast<int64_t>(value.get<double>())};
    if (value.is<SymbolicFloat>())
      return {{Type::Kind::Float}, value.get<SymbolicFloat>().bits};
    if (value.is<bool>())
      return {{Type::Kind::Bool}, 0, value.get<bool>()};
    if (value.is<std::string>())
      return {{Type::Kind::String}, 0, value.get<std::string>()};
    if (value.is<None>())
      return {{Type::Kind::None}};
    Pattern pattern{{value.get<Container>().kind}};
    for (const Abstract &item : *value.get<Container>().items)
      pattern.items.push_back(leave(item));
    return pattern;
  }

  std::vector<Abstract> lookUp(const std::vector<Value *> &inputs) const {
    std::vector<Abstract> found;
    found.reserve(inputs.size());
    for (const Value *input : inputs)
      found.push_back(values.at(input));
    return found;
  }

  std::vector<Abstract> interpret(const Block &block) {
    for (const Node *node = block.front(); node; node = node->next()) {
      if (!isKnown(*node))
        reportUnknownOps(source);
      builder.place = placeOf(*node);
      std::vector<Abstract> results =
          node->is("prim::If") ? interpret(takenBranch(*node))
                               : withPlace(builder.place, [&] { return execute(*node); });
      for (size_t i = 0; i < node->outputs().size(); ++i)
        define(node->output(i), results[i]);
    }
    return lookUp(block.outputs());
  }

  void define(const Value *output, const Abstract &result) {
    values.insert_or_assign(output, result);
    if (result.is<TensorObject>() && result.get<TensorObject>().isCurrent())
      if (Value *value = result.get<TensorObject>().read().value; value->name.empty())
        value->name = output->name;
  }

  const Block &takenBranch(const Node &node) const {
    const Abstract &condition = values.at(node.input(0));
    if (!condition.is<bool>())
      fail("{}: the condition is {}, not bool", placeOf(node), condition.describe());
    return *node.blocks().at(condition.get<bool>() ? 0 : 1);
  }

  std::vector<Abstract> execute(const Node &node) {
    std::vector<Abstract> arguments = lookUp(node.inputs());
    if (node.is(kinds::constant))
      return {constant(node)};
    if (node.is("prim::RaiseException"))
      fail("the model raised: {}", arguments.empty() ? "" : arguments[0].text(builder.assumptions));
    if (node.is("prim::isinstance"))
      return {arguments.at(0).isInstanceOf(
          {.kind = Type::Kind::Union, .elements = node.types("types")})};
    if (isStructural(node))
      return unpack(values.at(node.input(0)), node.outputs().size());
    std::vector<std::string> keywords;
    if (node.has("keywords")) {
      Abstract names = Abstract::of(node.datum("keywords"), builder);
      for (const Abstract &name : names.items())
        keywords.push_back(name.text(builder.assumptions));
    }
    Abstract result = OpRegistry::builtin().call(node.kind(), arguments, keywords, builder);
    return node.outputs().size() > 1 ? unpack(result, node.outputs().size()) : std::vector{result};
  }

  Abstract constant(const Node &node) {
    const Datum *datum = constantOf(node.output());
    if (!datum)
      fail("the tensor '{}' has no values; save it under that name in a .safetensors file that "
           "lies beside the model and has the same stem",
           node.output()->name);
    return Abstract::of(*datum, builder);
  }

  static std::vector<Abstract> unpack(const Abstract &sequence, size_t count) {
    if (sequence.items().size() != count)
      fail("expected {} values to unpack, but got {}", count, sequence.items().size());
    return sequence.items();
  }

  const Graph &source;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  Builder builder;
  std::unordered_map<const Value *, Abstract> values;
};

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

Specialization specialize(const Graph &graph, std::vector<Pattern> arguments,
                          Assumptions &assumptions) {
  // Sizes that must be equal are better spelled alike, so that they can share loops.
  for (;;) {
    Specialization result = Interpreter(graph, assumptions).run(arguments);
    if (!unifySymbols(arguments, assumptions.guards()))
      return result;
  }
}

void checkOpsAreKnown(const Graph &graph) {
  if (!std::ranges::all_of(graph.nodes(), [](const Node *node) { return isKnown(*node); }))
    reportUnknownOps(graph);
}

} // namespace fusejit
