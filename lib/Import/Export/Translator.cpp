#include "Translator.h"

#include "fusejit/IR/Nesting.h"

#include <algorithm>

namespace fusejit::pt2 {
namespace {

constexpr int keywordArgument = 2;

Type roughTypeOf(const std::string &kind) {
  using enum Type::Kind;
  static const std::map<std::string_view, Type::Kind> kinds{
      {"as_tensor", Tensor}, {"as_sym_int", Int}, {"as_sym_float", Float}, {"as_sym_bool", Bool}};
  if (kind == "as_tensors")
    return Type::holding(List, {{Tensor}});
  return {kinds.contains(kind) ? kinds.at(kind) : Any};
}

/// The items of an Argument that is a list, each as an Argument. Null for other kinds.
Json splitList(const Choice &argument) {
  static const std::map<std::string_view, std::string_view> itemKinds{
      {"as_tensors", "as_tensor"},     {"as_nested_tensors", "as_tensors"},
      {"as_sym_ints", "as_sym_int"},   {"as_sym_floats", "as_sym_float"},
      {"as_sym_bools", "as_sym_bool"}, {"as_optional_tensors", "as_optional_tensor"}};
  auto found = itemKinds.find(argument.kind);
  if (found == itemKinds.end())
    return {};
  Json items = Json::array();
  for (const Json &item : argument.value)
    items.push_back({{found->second, item}});
  return items;
}

/// Such as "model.py:12: encoder.layer.0", from the innermost frame and submodule.
std::string placeOf(const Json &node) {
  const Json &metadata = node.at("metadata");
  std::string place;
  // Entries are "key,path,class", with semicolons between them.
  std::string modules = metadata.value("nn_module_stack", "");
  if (size_t start = modules.find(',', modules.rfind(';') + 1); start != std::string::npos)
    place = modules.substr(start + 1, modules.find(',', start + 1) - start - 1);
  std::string trace = metadata.value("stack_trace", "");
  constexpr std::string_view beforeFile = "File \"";
  constexpr std::string_view beforeLine = "\", line ";
  size_t file = trace.rfind(beforeFile);
  size_t line = trace.find(beforeLine, file);
  if (line == std::string::npos || line < file + beforeFile.size())
    return place;
  file += beforeFile.size();
  std::string path = trace.substr(file, line - file);
  // Code that a pass generated has a name such as "<eval_with_key>", and no file to look at.
  if (path.starts_with('<'))
    return place;
  line += beforeLine.size();
  return fmt::format("{}:{}{}{}", path,
                     trace.substr(line, trace.find_first_not_of("0123456789", line) - line),
                     place.empty() ? "" : ": ", place);
}

/// `torch.ops.aten.add.Tensor` is aten::add. Like saved source, it picks its overload by arguments.
std::string kindOf(std::string_view target) {
  constexpr std::string_view ops = "torch.ops.";
  bool isOp = target.starts_with(ops);
  target.remove_prefix(isOp ? ops.size() : 0);
  size_t dot = target.find('.');
  std::string_view name = target.substr(dot + 1);
  if (auto known = isOp ? std::nullopt : opForPython(name))
    return *known;
  return fmt::format("{}::{}", target.substr(0, dot), name.substr(0, name.find('.')));
}

} // namespace

std::optional<std::string> opForPython(std::string_view name) {
  static const std::map<std::string_view, std::string_view> renamed{
      {"mod", "aten::remainder"},
      {"truediv", "aten::div"},
      {"and_", "aten::__and__"},
      {"or_", "aten::__or__"},
      {"lshift", "aten::__lshift__"},
      {"rshift", "aten::__rshift__"},
      {"getitem", "aten::__getitem__"},
      {"sym_not", "aten::__not__"},
      {"sym_int", "aten::Int"},
      {"trunc", "aten::Int"},
      {"int", "aten::Int"},
      {"sym_float", "aten::Float"},
      {"float", "aten::Float"},
      {"sym_max", "prim::max"},
      {"max", "prim::max"},
      {"sym_min", "prim::min"},
      {"min", "prim::min"},
      {"sym_sqrt", "aten::sqrt"},
      {"_sym_sqrt", "aten::sqrt"},
      {"abs", "prim::abs"}};
  static const std::set<std::string_view> same{"add", "sub", "mul",   "floordiv", "pow",
                                               "neg", "eq",  "ne",    "lt",       "le",
                                               "gt",  "ge",  "floor", "ceil",     "sqrt"};
  if (same.contains(name))
    return fmt::format("aten::{}", name);
  return renamed.contains(name) ? std::optional<std::string>(renamed.at(name)) : std::nullopt;
}

const Json *nameIn(const Choice &argument) {
  if (argument.kind == "as_tensor")
    return &argument.value.at("name");
  return argument.value.contains("as_name") ? &argument.value.at("as_name") : nullptr;
}

Value *Translator::lookUp(const Json &name) const {
  auto found = values.find(name);
  if (found == values.end())
    fail("the value {} is used before it is defined", name.dump());
  return found->second;
}

Values Translator::itemsOf(const Json &argument) {
  Choice choice(argument);
  Values items;
  for (const Json &item : splitList(choice))
    items.push_back(valueOf(item));
  if (std::optional<Datum> literal = literalOf(choice); literal && literal->is<List>())
    for (const Datum &item : literal->get<List>().items)
      items.push_back(out.constant(item));
  return items;
}

Value *Translator::valueOf(const Json &argument) {
  NestingGuard guard(depth);
  Choice choice(argument);
  if (const Json *name = nameIn(choice))
    return lookUp(*name);
  if (std::optional<Datum> literal = literalOf(choice))
    return out.constant(*std::move(literal));
  if (splitList(choice).is_array())
    return out.emit("prim::ListConstruct", itemsOf(argument),
                    Type::holding(Type::Kind::List, {Type()}));
  if (choice.kind.starts_with("as_sym_") || choice.kind == "as_optional_tensor")
    return valueOf(choice.value);
  fail("an argument of the kind '{}' is not supported", choice.kind);
}

void Translator::define(const Json &argument, Value *value) {
  Choice choice(argument);
  if (const Json *name = nameIn(choice)) {
    values[*name] = value;
    if (value->name.empty())
      value->name = *name;
  } else if (Json items = splitList(choice); items.is_array()) {
    Values unpacked = out.unpack(
        value, items.size(), {choice.kind == "as_tensors" ? Type::Kind::Tensor : Type::Kind::Any});
    for (size_t i = 0; i < items.size(); ++i)
      define(items[i], unpacked[i]);
  } else if (choice.kind == "as_optional_tensor" && choice.value.contains("as_tensor")) {
    define(choice.value, value);
  }
}

Values Translator::translateOp(const std::string &target, const Json &node) {
  bool isPython = !target.starts_with("torch.ops.");
  Values inputs;
  List keywords;
  for (const Json &input : node.at("inputs")) {
    inputs.push_back(valueOf(input.at("arg")));
    if (!isPython && (input.value("kind", Json()) == keywordArgument || !keywords.items.empty()))
      keywords.items.emplace_back(input.at("name").get<std::string>());
  }
  if (target == "_operator.pos" && inputs.size() == 1)
    return inputs;
  if (target == "torch.sym_ite" && inputs.size() == 3) {
    Node *choice = out.append("prim::If", {inputs[0]});
    for (Value *result : {inputs[1], inputs[2]})
      out.fillBlock(*choice, [&](Block &) { return Values{result}; });
    return {choice->addOutput(inputs[1]->type)};
  }
  Node *made = out.append(kindOf(target), inputs);
  if (!keywords.items.empty())
    made->set("keywords", Datum(std::move(keywords)));
  for (const Json &output : node.at("outputs"))
    made->addOutput(roughTypeOf(Choice(output).kind));
  // Python's ** keeps ints, and TorchScript's does not.
  if (isPython && made->is("aten::pow") && made->outputs().size() == 1 &&
      made->output()->type.kind == Type::Kind::Int) {
    made->output()->type = {Type::Kind::Float};
    return {out.emit("aten::Int", made->outputs(), {Type::Kind::Int})};
  }
  return made->outputs();
}

void Translator::translateNode(const Json &node) {
  constexpr std::string_view higherOrder = "torch.ops.higher_order.";
  const auto &target = node.at("target").get_ref<const std::string &>();
  out.place = placeOf(node);
  Json outputs = node.at("outputs");
  out.budget.spend(sizeof(Value) * outputs.size());
  std::optional<Values> results;
  if (!target.starts_with(higherOrder)) {
    results = translateOp(target, node);
  } else {
    // Its results are flat, though the file may group them in a list.
    if (outputs.size() == 1 && splitList(Choice(outputs[0])).is_array())
      outputs = splitList(Choice(outputs[0]));
    results = translateHigherOrderOp(*this, std::string_view(target).substr(higherOrder.size()),
                                     node.at("inputs"));
  }
  if (!results) {
    Node *unknown = out.append(kindOf(target), {});
    while (unknown->outputs().size() < outputs.size())
      unknown->addOutput({});
    results = unknown->outputs();
  }
  if (results->size() < outputs.size())
    fail("it names {} results, but has {}", outputs.size(), results->size());
  for (size_t i = 0; i < outputs.size(); ++i)
    define(outputs[i], (*results)[i]);
}

Values Translator::translate(const Json &graph, const Values &inputs) {
  NestingGuard guard(depth);
  out.budget.spend(sizeof(Value) * (inputs.size() + graph.at("outputs").size()));
  const Json &parameters = graph.at("inputs");
  if (parameters.size() != inputs.size())
    fail("a graph of {} inputs is given {}", parameters.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    define(parameters.at(i), inputs[i]);
  std::string outerPlace = out.place;
  for (const Json &node : graph.at("nodes"))
    withPlace(node.at("target").get_ref<const std::string &>(), [&] { translateNode(node); });
  out.place = outerPlace;
  Values results;
  for (const Json &output : graph.at("outputs"))
    results.push_back(valueOf(output));
  return results;
}

Values Translator::translateNested(const Json &argument, const Values &inputs) const {
  return Translator(out, depth).translate(argument.at("as_graph").at("graph"), inputs);
}

} // namespace fusejit::pt2
