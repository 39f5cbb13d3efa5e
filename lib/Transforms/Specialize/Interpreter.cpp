#include "Interpreter.h"

#include "Boundary.h"

#include "fusejit/Ops/Nodes.h"
#include "fusejit/Support/Check.h"

#include <algorithm>
#include <utility>

namespace fusejit {
namespace {

using Values = std::vector<Abstract>;

/// A longer loop is planned once and run many times.
constexpr int64_t mostUnrolledTrips = 8;
/// Nested loops share this many.
constexpr int64_t mostUnrolledTripsInAll = 256;
/// Some trips, as over a list of sizes, leave nothing in the graph and add no guard.
constexpr int64_t mostFoldedTrips = 4096;
/// In multiply-adds: about 15 microseconds, which is a few times the cost of a hand-off.
constexpr double leastForkedWork = 2e6;

bool alwaysRaises(const Block &block) {
  return std::ranges::any_of(block.nodes(),
                             [](const Node *node) { return node->is("prim::RaiseException"); });
}

class Interpreter {
public:
  Interpreter(const Region &region, Assumptions &assumptions, const SpecializeOptions &options)
      : region(region), options(options), builder(graph->block().returnNode(), assumptions) {
    builder.mayDefer = options.mayDefer;
    builder.guardsSharing = options.hasWrites;
  }

  Specialization run(std::span<const Pattern> arguments) {
    require(arguments.size() == region.inputs.size(), "each input has an argument");
    Boundary boundary(*graph, builder, options);
    for (size_t i = 0; i < arguments.size(); ++i)
      values.emplace(region.inputs[i], boundary.enter(arguments[i], region.inputs[i]->name));
    for (const Node *node : region.nodes) {
      outermost = node;
      try {
        interpret(*node);
      } catch (NeedsRuntime &needs) {
        needs.node = node;
        throw;
      }
    }
    Values results = lookUp(region.outputs);
    bool bare = results.size() == 1 && !options.keepsAliases;
    Pattern result =
        boundary.leave(bare ? results[0] : Abstract::container(Type::Kind::Tuple, results));
    return {std::move(graph), std::move(result)};
  }

private:
  Values lookUp(const std::vector<Value *> &inputs) {
    Values found;
    found.reserve(inputs.size());
    for (const Value *input : inputs) {
      // Constants are made where they are first needed, since they may lie before the region.
      if (!values.contains(input))
        define(input, constant(*input->node()));
      found.push_back(values.at(input));
    }
    return found;
  }

  Abstract constant(const Node &node) {
    auto origin =
        node.has("attribute") ? TensorObject::Origin::Weight : TensorObject::Origin::Literal;
    return Abstract::of(valueOfConstant(node), /*constant=*/true, [&](const Tensor &tensor) {
      return TensorObject(builder.constant(tensor), origin);
    });
  }

  void define(const Value *output, const Abstract &result) {
    values.insert_or_assign(output, result);
    if (result.is<TensorObject>())
      if (Value *value = result.get<TensorObject>().read().value; value->name.empty())
        value->name = output->name;
  }

  void define(const std::vector<Value *> &outputs, std::span<const Abstract> results) {
    for (size_t i = 0; i < outputs.size(); ++i)
      define(outputs[i], results[i]);
  }

  Values interpret(const Block &block, const Values &arguments = {}) {
    define(block.inputs(), arguments);
    for (const Node *node = block.front(); node; node = node->next())
      interpret(*node);
    return lookUp(block.outputs());
  }

  void interpret(const Node &node) {
    if (node.is(kinds::constant))
      return;
    if (options.hostOps.contains(node.kind()))
      throw NeedsRuntime();
    if (!isKnownNode(node))
      reportUnknownOps(*region.graph, options);
    std::string place = builder.place = placeOf(node);
    Values arguments = withPlace(place, [&] { return lookUp(node.inputs()); });
    if (node.is("prim::If"))
      return define(node.outputs(),
                    branch(node, withPlace(place, [&] { return asCondition(arguments[0]); })));
    if (node.is("prim::Loop"))
      return define(node.outputs(), unroll(node, std::move(arguments)));
    if (isWait(node))
      return define(node.output(), wait(node, arguments));
    withPlace(place, [&] {
      Abstract result = apply(node, std::move(arguments));
      if (builder.mayDefer && result.is<Index>() &&
          result.get<Index>().complexity() > mostComplexIndex)
        throw NeedsRuntime();
      define(node.outputs(), outputsFrom(node, result));
    });
  }

  Abstract apply(const Node &node, Values arguments) {
    if (options.onOp)
      options.onOp(node.kind());
    if (node.is(kinds::fork) || node.is(kinds::awaitable) || node.is("prim::awaitable_nowait"))
      return start(node, std::move(arguments));
    if (auto result = applyStructural(node, arguments, builder.assumptions))
      return *result;
    return OpRegistry::builtin().resolve(node.kind(), arguments, keywordsOf(node)).run(builder);
  }

  Values branch(const Node &node, bool condition) {
    const Block &block = *node.blocks()[condition ? 0 : 1];
    // A bad input must not split the region for the good ones, only to format its message.
    bool mayDefer = std::exchange(builder.mayDefer, builder.mayDefer && !alwaysRaises(block));
    Values results = interpret(block);
    builder.mayDefer = mayDefer;
    return results;
  }

  /// The body takes the counter and the carried values, and gives the condition and their next.
  Values unroll(const Node &node, Values arguments) {
    std::string place = placeOf(node);
    Index trips = withPlace(place, [&] { return asTripCount(arguments[0]); });
    if (!trips.isConstant())
      throw NeedsRuntime();
    Values carried(arguments.begin() + 1, arguments.end());
    size_t guards = builder.assumptions.guards().size();
    for (int64_t trip = 0;
         trip < trips.constant() && withPlace(
                                        place, [&] { return asCondition(carried[0]); });
         ++trip) {
      const Node *last = graph->block().back();
      carried[0] = Index(trip);
      carried = interpret(*node.blocks()[0], carried);
      bool folded = graph->block().back() == last &&
                    std::exchange(guards, builder.assumptions.guards().size()) ==
                        builder.assumptions.guards().size();
      if (folded ? ++foldedTrips > mostFoldedTrips
                 : trip == mostUnrolledTrips || ++unrolledTrips > mostUnrolledTripsInAll)
        throw NeedsRuntime();
    }
    carried.erase(carried.begin());
    return carried;
  }

  Abstract start(const Node &node, Values arguments) {
    auto task = std::make_shared<InlinedTask>();
    task->origin = outermost;
    if (node.is("prim::awaitable_nowait")) {
      task->held = {arguments.at(0)};
      return task;
    }
    task->body = &node.subgraph();
    task->held = std::move(arguments);
    if (node.is(kinds::fork)) {
      const Node *last = graph->block().back();
      finish(*task);
      if (options.hasThreads &&
          workFrom(last ? last->next() : graph->block().front()) >= leastForkedWork)
        throw NeedsRuntime();
    }
    return task;
  }

  /// An error belongs to whoever waits.
  void finish(InlinedTask &task) {
    const Graph *body = std::exchange(task.body, nullptr);
    bool mayDefer = builder.mayDefer;
    try {
      if (body)
        task.held = interpret(body->block(), task.held);
    } catch (const InternalError &) {
      throw;
    } catch (const Error &) {
      task.error = std::current_exception();
      builder.mayDefer = mayDefer;
    }
  }

  Abstract wait(const Node &node, const Values &arguments) {
    if (arguments.size() != 1 || !arguments[0].is<std::shared_ptr<Deferred>>())
      fail("{}: cannot wait for {}", placeOf(node),
           arguments.empty() ? "nothing" : arguments[0].describe());
    auto &task = static_cast<InlinedTask &>(*arguments[0].get<std::shared_ptr<Deferred>>());
    finish(task);
    if (task.error)
      std::rethrow_exception(task.error);
    return task.held.at(0);
  }

  double workFrom(const Node *node) const {
    double work = 0;
    for (; node; node = node->next()) {
      auto primitive = primitiveOf(*node);
      if (!primitive || primitive == Primitive::View || primitive == Primitive::Index)
        continue;
      const Indices &operand = node->input(0)->sizes();
      Index count = product(primitive == Primitive::Reduce ? operand : node->output()->sizes());
      auto op = mapOpOf(*node);
      Index cost =
          primitive == Primitive::Matmul ? operand.back() : Index(op ? 1 + info(*op).cost : 1);
      work += static_cast<double>(builder.assumptions.hint(count)) *
              static_cast<double>(builder.assumptions.hint(cost));
    }
    return work;
  }

  const Region &region;
  const SpecializeOptions &options;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  Builder builder;
  std::unordered_map<const Value *, Abstract> values;
  const Node *outermost = nullptr;
  int64_t unrolledTrips = 0;
  int64_t foldedTrips = 0;
};

} // namespace

Specialization interpret(const Region &region, std::span<const Pattern> arguments,
                         Assumptions &assumptions, const SpecializeOptions &options) {
  return Interpreter(region, assumptions, options).run(arguments);
}

} // namespace fusejit
