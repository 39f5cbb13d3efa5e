#include "Translator.h"

#include "fusejit/IR/Nesting.h"

#include <algorithm>
#include <utility>

namespace fusejit::onnx {
namespace {

constexpr int64_t newestOpset = 29;
/// Functions that call one another can double a model at each level.
constexpr size_t mostNodes = 1'000'000;

std::string placeOf(const NodeProto &node) {
  if (!node.name.empty())
    return fmt::format("{} node '{}'", node.op, node.name);
  auto named = std::ranges::find_if_not(node.outputs, &std::string_view::empty);
  return fmt::format("{} node for '{}'", node.op, *named);
}

/// Without its elements, which are decoded once.
size_t bytesOf(const TensorProto &tensor) {
  size_t bytes = tensor.name.size() + (tensor.sizes.size() * sizeof(int64_t));
  for (const TensorProto &part : tensor.sparse)
    bytes += bytesOf(part);
  return bytes;
}

/// What translating a graph takes for its names, each time that it does.
size_t bytesOfNames(const GraphProto &graph) {
  size_t bytes = 0;
  auto count = [&](std::string_view name) { bytes += sizeof(Names::value_type) + name.size(); };
  for (const NodeProto &node : graph.nodes) {
    std::ranges::for_each(std::array{node.name, node.op, node.domain, node.overload}, count);
    std::ranges::for_each(namesReadBy(node), count);
    std::ranges::for_each(node.outputs, count);
    bytes += (node.inputs.size() + node.attributes.size()) * sizeof(Value *);
  }
  std::ranges::for_each(graph.inputs, count, &ValueInfo::name);
  std::ranges::for_each(graph.outputs, count, &ValueInfo::name);
  std::ranges::for_each(graph.initializers, count, &TensorProto::name);
  return bytes;
}

/// The nodes that the outputs need, each after those that it reads. That is the file's order,
/// unless a tool has left it unsorted.
std::vector<const NodeProto *> scheduleOf(const GraphProto &graph) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < graph.nodes.size(); ++i)
    for (std::string_view name : graph.nodes[i].outputs)
      if (!name.empty() && !producers.emplace(name, i).second)
        fail("two nodes give the value '{}'", name);
  enum class State : uint8_t { Unseen, Open, Done };
  std::vector<State> states;
  std::vector<const NodeProto *> order;
  auto visit = [&](size_t root) {
    for (std::vector pending{root}; !pending.empty();) {
      size_t next = pending.back();
      if (states[next] != State::Unseen) {
        if (std::exchange(states[next], State::Done) == State::Open)
          order.push_back(&graph.nodes[next]);
        pending.pop_back();
        continue;
      }
      states[next] = State::Open;
      for (std::string_view name : namesReadBy(graph.nodes[next]))
        if (auto producer = producers.find(name); producer != producers.end()) {
          if (states[producer->second] == State::Open)
            fail("the value '{}' depends on itself", name);
          pending.push_back(producer->second);
        }
    }
  };
  states.assign(graph.nodes.size(), State::Unseen);
  for (const ValueInfo &output : graph.outputs)
    if (producers.contains(output.name))
      visit(producers[output.name]);
  std::vector<const NodeProto *> needed = std::exchange(order, {});
  std::ranges::sort(needed);
  states.assign(graph.nodes.size(), State::Unseen);
  for (const NodeProto *node : needed)
    visit(node - graph.nodes.data());
  return order;
}

} // namespace

Value *Call::input(size_t position) const {
  if (!optionalInput(position))
    fail("input {} is missing", position);
  return inputs[position];
}

Values Call::inputsFrom(size_t first) const {
  Values rest;
  for (size_t position = first; position < inputs.size(); ++position)
    rest.push_back(input(position));
  return rest;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
  auto found = attributes.find(name);
  if (found == attributes.end() && fallback)
    return *fallback;
  if (found == attributes.end() || !found->second.plain || !found->second.plain->is<int64_t>())
    fail("the attribute '{}' must be an int", name);
  return found->second.plain->get<int64_t>();
}

std::vector<int64_t> Call::integers(std::string_view name, size_t count) const {
  std::vector<int64_t> values(count);
  if (!attributes.contains(name))
    return values;
  const std::optional<Datum> &given = attributes.at(name).plain;
  const List *list = given ? given->getIf<List>() : nullptr;
  if (!list || list->items.size() != count ||
      !std::ranges::all_of(list->items, &Datum::is<int64_t>))
    fail("the attribute '{}' must be a list of {} ints", name, count);
  std::ranges::transform(list->items, values.begin(), &Datum::get<int64_t>);
  return values;
}

const GraphProto &Call::graph(std::string_view name) const {
  if (!attributes.contains(name) || !attributes.at(name).graph)
    fail("the attribute '{}' must be a graph", name);
  return *attributes.at(name).graph;
}

Translator::Translator(const ModelProto &model, const Origin &origin, Block &block)
    : NodeWriter(block.returnNode()), model(model), tensors(origin), frame{&model.opsets} {
  for (const FunctionProto &function : model.functions)
    functions[{function.domain, function.name, function.overload}] = &function;
}

Value *Translator::tensor(const TensorProto &proto) {
  Value *value = constant(tensors.load(proto));
  value->name = identifierFor(proto.name);
  if (isWidened(proto.elementType))
    widened.insert(value);
  return value;
}

Value *Translator::lookUp(std::string_view name) {
  for (const Scope *scope = frame.scope; scope; scope = scope->outer) {
    if (auto found = scope->values.find(name); found != scope->values.end())
      return found->second;
    if (auto found = scope->initializers.find(name); found != scope->initializers.end())
      return frame.scope->values[name] = tensor(*found->second);
  }
  fail("nothing defines the value '{}'", name);
}

void Translator::rejectWidened(const Values &values) const {
  if (std::ranges::any_of(values, [&](const Value *value) { return widened.contains(value); }))
    fail("integers of 2 or 4 bits are supported only as weights that are dequantised or cast");
}

Values Translator::translate(const GraphProto &graph, Names given) {
  NestingGuard guard(depth);
  Scope scope{frame.scope, std::move(given)};
  for (const TensorProto &initializer : graph.initializers)
    scope.initializers[initializer.name] = &initializer;
  Scope *outer = std::exchange(frame.scope, &scope);
  visitedNodes += graph.nodes.size() + 1;
  if (visitedNodes > mostNodes)
    fail("with its functions inlined, the model passes the limit of {} nodes", mostNodes);
  if (frame.opsets != &model.opsets) // Only the graphs of functions come up again.
    budget.spend(bytesOfNames(graph));
  for (const NodeProto *node : scheduleOf(graph)) {
    std::string outerPlace = std::exchange(place, placeOf(*node));
    withPlace(placeOf(*node), [&] { translateNode(*node); });
    place = std::move(outerPlace);
  }
  Values results;
  for (const ValueInfo &output : graph.outputs) {
    Value *value = lookUp(output.name);
    results.push_back(value ? value : constant(None()));
  }
  rejectWidened(results);
  frame.scope = outer;
  return results;
}

Values Translator::translateBody(const GraphProto &graph, const Values &arguments) {
  if (graph.inputs.size() != arguments.size())
    fail("its body takes {} inputs, but is given {}", graph.inputs.size(), arguments.size());
  Names given;
  for (size_t i = 0; i < arguments.size(); ++i)
    given[graph.inputs[i].name] = arguments[i];
  return translate(graph, std::move(given));
}

AttributeProto Translator::copy(std::string_view name, const AttributeProto &attribute) {
  size_t tensorBytes = attribute.tensor ? bytesOf(*attribute.tensor) : 0;
  budget.spend(sizeof attribute + name.size() + tensorBytes +
               (attribute.plain ? heapBytes(*attribute.plain) : 0));
  return attribute;
}

void Translator::translateNode(const NodeProto &node) {
  const Opsets &opsets = frame.opsets->contains(node.domain) ? *frame.opsets : model.opsets;
  Call call{node, opsets.contains(node.domain) ? opsets.at(node.domain) : 0};
  if (node.domain.empty() && (call.opset < 1 || call.opset > newestOpset))
    fail("the model's opset is {}; the supported ones are 7 to {}", call.opset, newestOpset);
  for (std::string_view name : node.inputs)
    call.inputs.push_back(name.empty() ? nullptr : lookUp(name));
  while (!call.inputs.empty() && !call.inputs.back())
    call.inputs.pop_back();
  for (const auto &[name, attribute] : node.attributes)
    if (attribute.reference.empty())
      call.attributes.emplace(name, copy(name, attribute));
    else if (frame.attributes.contains(attribute.reference))
      call.attributes.emplace(name, copy(name, frame.attributes.at(attribute.reference)));

  auto function = functions.find({node.domain, node.op, node.overload});
  bool calls = function != functions.end();
  if (node.op == "GatherBlockQuantized")
    call.setDefault("widened", widened.contains(call.optionalInput(0)));
  else if (!calls && node.op != "DequantizeLinear" && node.op != "Cast" && node.op != "Identity")
    rejectWidened(call.inputs);
  Values results = calls ? inlineCall(*function->second, call) : translateOp(*this, call);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty())
      continue;
    if (i >= results.size())
      fail("it names {} outputs, but has {}", node.outputs.size(), results.size());
    if (!frame.scope->values.emplace(node.outputs[i], results[i]).second)
      fail("the value '{}' is defined twice", node.outputs[i]);
    if (results[i]->name.empty())
      results[i]->name = identifierFor(node.outputs[i]);
  }
}

Values Translator::inlineCall(const FunctionProto &function, const Call &call) {
  for (const auto &[name, attribute] : call.attributes)
    if (attribute.graph && !attribute.graph->captures.empty())
      fail("the graph '{}' reads outer values, and so cannot be passed to a function", name);
  Values arguments = call.inputs;
  arguments.resize(std::max(arguments.size(), function.body.inputs.size()));
  Frame caller = std::exchange(frame, {&function.opsets, call.attributes});
  for (const auto &[name, attribute] : function.defaults)
    frame.attributes.emplace(name, copy(name, attribute));
  Values results = translateBody(function.body, arguments);
  frame = std::move(caller);
  return results;
}

std::string identifierFor(std::string_view name) {
  std::string identifier(name);
  for (char &letter : identifier)
    if (letter < '0' || letter > 'z' || (letter > '9' && letter < 'A') ||
        (letter > 'Z' && letter < 'a'))
      letter = '_';
  return identifier;
}

} // namespace fusejit::onnx
