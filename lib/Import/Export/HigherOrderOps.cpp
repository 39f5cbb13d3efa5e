// The ops that hold graphs: control flow becomes prim::If and prim::Loop, and wrappers are inlined.

#include "Translator.h"

#include "fusejit/Support/Check.h"

namespace fusejit::pt2 {
namespace {

Values joined(Values first, std::span<Value *const> second) {
  first.append_range(second);
  return first;
}

class HigherOrderOp {
public:
  HigherOrderOp(Translator &translator, const Json &inputs)
      : translator(translator), out(translator.out), inputs(inputs) {}

  const Json &argument(size_t position) const { return inputs.at(position).at("arg"); }

  /// Calls the graph at `graph` with the arguments from `first` on.
  Values call(size_t graph, size_t first) const {
    Values operands;
    for (size_t i = first; i < inputs.size(); ++i)
      operands.push_back(translator.valueOf(argument(i)));
    return translator.translateNested(argument(graph), operands);
  }

  /// (predicate, true graph, false graph, operands)
  Values cond() const {
    Values operands = translator.itemsOf(argument(3));
    Node *branch = out.append("prim::If", {truthOf({translator.valueOf(argument(0))})});
    for (size_t graph : {1, 2})
      out.fillBlock(*branch,
                    [&](Block &) { return translator.translateNested(argument(graph), operands); });
    for (const Value *result : branch->blocks()[0]->outputs())
      branch->addOutput(
          {result->type.kind == Type::Kind::Tensor ? Type::Kind::Tensor : Type::Kind::Any});
    return branch->outputs();
  }

  /// (condition graph, body graph, carried, others)
  Values whileLoop() const {
    Values carried = translator.itemsOf(argument(2));
    Values others = translator.itemsOf(argument(3));
    auto continues = [&](const Values &state) {
      return truthOf(translator.translateNested(argument(0), joined(state, others)));
    };
    Value *trips = out.integer(std::numeric_limits<int64_t>::max());
    return loop(trips, continues(carried), carried, [&](Value *, const Values &state) {
      Values next = translator.translateNested(argument(1), joined(state, others));
      return joined({continues(next)}, next);
    });
  }

  /// The body takes the carried values, a slice of each sequence and the others. What it returns
  /// beyond the carried values is stacked.
  Values scan(const Values &carried, const Values &sequences, const Values &others) const {
    size_t results = argument(0).at("as_graph").at("graph").at("outputs").size();
    if (sequences.empty() || results < carried.size())
      fail("the body does not fit the operands");
    Values lists;
    while (carried.size() + lists.size() < results)
      lists.push_back(out.emit("prim::ListConstruct", {},
                               Type::holding(Type::Kind::List, {{Type::Kind::Tensor}})));
    Value *zero = out.integer(0);
    Value *always = out.constant(true);
    Value *trips = out.emit("aten::size", {sequences[0], zero}, {Type::Kind::Int});
    Values last = loop(trips, always, carried, [&](Value *trip, Values operands) {
      for (Value *sequence : sequences)
        operands.push_back(out.emit("aten::select", {sequence, zero, trip}, {Type::Kind::Tensor}));
      Values next = translator.translateNested(argument(0), joined(operands, others));
      for (size_t i = 0; i < lists.size(); ++i)
        out.emit("aten::append", {lists[i], next[carried.size() + i]}, lists[i]->type);
      return joined({always}, std::span(next).first(carried.size()));
    });
    for (Value *list : lists)
      last.push_back(out.emit("aten::stack", {list, zero}, {Type::Kind::Tensor}));
    return last;
  }

private:
  Value *truthOf(const Values &predicate) const {
    if (predicate.size() != 1)
      fail("a condition must be one value");
    return out.emit("aten::Bool", predicate, {Type::Kind::Bool});
  }

  /// `body` takes the trip's number and the carried values, and gives a condition and the next
  /// ones.
  Values loop(Value *trips, Value *starts, const Values &carried,
              const std::function<Values(Value *, const Values &)> &body) const {
    Node *node = out.append("prim::Loop", joined({trips, starts}, carried));
    out.fillBlock(*node, [&](Block &block) {
      Value *trip = block.addInput({Type::Kind::Int});
      Values state;
      for (const Value *value : carried) {
        Type type{value->type.kind == Type::Kind::Tensor ? Type::Kind::Tensor : Type::Kind::Any};
        state.push_back(block.addInput(type));
        node->addOutput(type);
      }
      return body(trip, state);
    });
    return node->outputs();
  }

  Translator &translator;
  NodeWriter &out;
  const Json &inputs;
};

} // namespace

std::optional<Values> translateHigherOrderOp(Translator &translator, std::string_view name,
                                             const Json &inputs) {
  HigherOrderOp op(translator, inputs);
  auto items = [&](size_t position) { return translator.itemsOf(op.argument(position)); };
  if (name == "cond")
    return op.cond();
  if (name == "while_loop")
    return op.whileLoop();
  if (name == "scan")
    return op.scan(items(1), items(2), items(3));
  if (name == "map_impl")
    return op.scan({}, items(1), items(2));
  if (name == "wrap_with_set_grad_enabled")
    return op.call(1, 2);
  if (name == "invoke_subgraph")
    return op.call(0, 2);
  // (device, dtype, enabled, cached, graph, operands...). Autocast that is on changes dtypes.
  if (name == "wrap_with_autocast" && op.argument(2).at("as_bool") == false)
    return op.call(4, 5);
  return std::nullopt;
}

} // namespace fusejit::pt2
