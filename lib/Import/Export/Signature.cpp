#include "Signature.h"

#include "../InputChecks.h"
#include "Translator.h"

#include "fusejit/Support/Check.h"

#include <algorithm>

namespace fusejit::pt2 {
namespace {

using Kind = Type::Kind;

std::string labelOf(const Tree &tree, size_t position) {
  if (tree.kind != Kind::Dict)
    return std::to_string(position);
  const Datum &key = tree.keys[position];
  return key.is<std::string>() ? key.get<std::string>() : std::to_string(key.get<int64_t>());
}

Type containerType(Kind kind, std::vector<Type> items) {
  if (kind != Kind::Dict)
    return Type::holding(Kind::Tuple, std::move(items));
  bool alike = !items.empty() && std::ranges::count(items, items[0]) == std::ssize(items);
  return Type::holding(Kind::Dict, {Type(), alike ? items[0] : Type()});
}

} // namespace

Signature::Signature(const Json &program, Function &function, NodeWriter &out)
    : program(program), graph(program.at("graph_module").at("graph")),
      call(program.at("graph_module").at("module_call_graph").at(0).at("signature")),
      function(function), out(out), symbols(program.at("range_constraints")) {}

const Json *Signature::metaOf(const Json &leaf) const {
  Choice choice(leaf);
  return choice.kind == "as_tensor"
             ? &graph.at("tensor_values").at(nameIn(choice)->get<std::string>())
             : nullptr;
}

Type Signature::typeOf(const Json &leaf) {
  if (const Json *meta = metaOf(leaf))
    return symbols.typeOf(*meta);
  Choice choice(leaf);
  if (std::optional<Datum> literal = literalOf(choice))
    return Type::of(*literal);
  return {choice.kind == "as_sym_int"     ? Kind::Int
          : choice.kind == "as_sym_float" ? Kind::Float
          : choice.kind == "as_sym_bool"  ? Kind::Bool
                                          : Kind::Any};
}

void Signature::checkSize(const Index &declared, Value *size, const std::string &what) {
  std::vector<Variable> variables = declared.variables();
  if (variables.empty() || !variables[0].isSymbol())
    return;
  int64_t step = declared.terms()[0].coefficient;
  auto apply = [&](const char *kind, Value *value, int64_t number) {
    return out.emit(kind, {value, out.integer(number)}, {Kind::Int});
  };
  auto [symbol, isNew] = symbolValues.emplace(variables[0].id, nullptr);
  if (isNew) {
    const Dimension &dimension = symbols.dimensions()[variables[0].id];
    auto bound = [&](int64_t limit, int64_t none) {
      return limit == none ? nullptr
                           : out.integer(declared.substitute(variables[0], limit).constant());
    };
    out.append("prim::CheckRange", {size, bound(dimension.min, Dimension().min),
                                    bound(dimension.max, Dimension().max), out.constant(what)});
    symbol->second = apply("aten::floordiv", apply("aten::sub", size, declared.constant()), step);
  }
  Value *expected =
      apply("aten::add", apply("aten::mul", symbol->second, step), declared.constant());
  out.append("prim::CheckEqual", {size, expected, out.constant(what)});
}

Type Signature::checkLeaf(const Json &leaf, Value *value) {
  Choice choice(leaf);
  Type type = typeOf(leaf);
  if (type.kind == Kind::Tensor) {
    checkDeclaredTensor(out, value, type, symbols.dimensions());
    for (int64_t dim = 0; dim < std::ssize(*type.sizes); ++dim)
      if (const Index &size = (*type.sizes)[dim]; !size.isConstant())
        checkSize(size, out.emit("aten::size", {value, out.integer(dim)}, {Kind::Int}),
                  fmt::format("dimension {}", dim));
  } else if (std::optional<Datum> literal = literalOf(choice)) {
    out.append("prim::CheckEqual",
               {value, out.constant(*literal), out.constant(std::string("its value"))});
  } else if (const Json *name = nameIn(choice); name && type.kind == Kind::Int) {
    checkSize(symbols.sizeOf(graph.at("sym_int_values").at(name->get<std::string>())), value,
              "its value");
  }
  value->type = {type.kind};
  return type;
}

Type Signature::takeApart(const Tree &tree, Value *value, const std::string &path,
                          std::span<const Json *const> leaves) {
  std::string name = path.substr(1);
  std::ranges::replace(name, '/', '.');
  out.place = fmt::format("input '{}'", name);
  if (tree.kind == Kind::Any) {
    if (taken.size() == leaves.size())
      fail("the signature has more inputs than the graph");
    paths[path] = paths[fmt::format("/flat_args/{}", taken.size())] = value;
    taken.push_back(value);
    return checkLeaf(*leaves[taken.size() - 1], value);
  }
  Values items;
  if (tree.kind != Kind::Dict)
    items = out.unpack(value, tree.children.size());
  for (const Datum &key : tree.keys)
    items.push_back(out.emit("aten::__getitem__", {value, out.constant(key)}));
  std::vector<Type> types;
  // Guards reach into a named tuple by its fields.
  const Json &module = program.at("graph_module");
  auto tuples = module.find("treespec_namedtuple_fields");
  for (size_t i = 0; i < items.size(); ++i) {
    std::string label = tuples != module.end() && tuples->contains(tree.tupleName)
                            ? tuples->at(tree.tupleName).at("field_names").at(i).get<std::string>()
                            : labelOf(tree, i);
    types.push_back(
        takeApart(tree.children[i], items[i], fmt::format("{}/{}", path, label), leaves));
  }
  return containerType(tree.kind, std::move(types));
}

Values Signature::takeInputs(std::span<const Json *const> leaves) {
  Tree whole = Tree::parse(call.at("in_spec"));
  if (whole.children.size() != 2)
    fail("the signature is not a pair of arguments and keywords");
  Json names = call.value("forward_arg_names", Json());
  for (const Tree &group : whole.children)
    for (size_t i = 0; i < group.children.size(); ++i) {
      Argument argument{group.kind == Kind::Dict ? labelOf(group, i)
                        : i < names.size()       ? names.at(i).get<std::string>()
                                                 : fmt::format("args_{}", i)};
      Value *value = function.graph->block().addInput({});
      argument.type = takeApart(group.children[i], value, "/" + argument.name, leaves);
      if (group.children[i].kind == Kind::Any) {
        const Json &leaf = *leaves[taken.size() - 1];
        argument.defaultValue = literalOf(Choice(leaf));
        argument.example = metaOf(leaf) ? exampleOf(*metaOf(leaf)) : std::nullopt;
      }
      argument.needsName = group.kind == Kind::Dict;
      function.arguments.push_back(std::move(argument));
    }
  if (taken.size() != leaves.size())
    fail("the signature has fewer inputs than the graph");
  for (const Json &guard : program.value("guards_code", Json()))
    checkGuard(out, guard, paths);
  return taken;
}

Value *Signature::build(const Tree &tree, std::span<const std::pair<const Json *, Value *>> &leaves,
                        Type &type) {
  if (tree.kind == Kind::Any) {
    if (leaves.empty())
      fail("the signature has more outputs than the graph");
    auto [leaf, value] = leaves.front();
    leaves = leaves.subspan(1);
    type = typeOf(*leaf);
    return value;
  }
  Values items;
  type = Type::holding(Kind::Tuple, std::vector<Type>(tree.children.size()));
  for (size_t i = 0; i < tree.children.size(); ++i) {
    if (tree.kind == Kind::Dict)
      items.push_back(out.constant(tree.keys[i]));
    items.push_back(build(tree.children[i], leaves, type.elements[i]));
  }
  return out.emit(tree.kind == Kind::Dict   ? "prim::DictConstruct"
                  : tree.kind == Kind::List ? "prim::ListConstruct"
                                            : "prim::TupleConstruct",
                  items);
}

void Signature::giveOutputs(std::span<const std::pair<const Json *, Value *>> leaves) {
  Tree tree = Tree::parse(call.at("out_spec"));
  Type type;
  out.place = "the outputs";
  function.graph->block().addOutput(build(tree, leaves, type));
  if (!leaves.empty())
    fail("the signature has fewer outputs than the graph");
  if (tree.kind == Kind::Any)
    function.results.push_back({"output", type});
  for (size_t i = 0; i < tree.children.size(); ++i)
    function.results.push_back(
        {(tree.kind == Kind::Dict ? "" : "output.") + labelOf(tree, i), type.elements[i]});
  function.dimensions = symbols.dimensions();
  function.declaresShapes = true;
}

} // namespace fusejit::pt2
