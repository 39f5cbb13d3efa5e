#include "HostOps.h"

#include "LiveValues.h"

#include "fusejit/IR/Text.h"
#include "fusejit/IR/Verifier.h"
#include "fusejit/Support/Check.h"
#include "fusejit/Transforms/Flatten.h"

namespace fusejit {
namespace {

std::optional<Datum> defaultOf(const Schema::Argument &argument) {
  if (!argument.defaultValue)
    return std::nullopt;
  Datum value = toDatum(*argument.defaultValue);
  if (argument.kind == Schema::Argument::Kind::Float && value.is<int64_t>())
    return static_cast<double>(value.get<int64_t>());
  return value;
}

/// Otherwise a weight that a callback is given would count as written, and become state.
void markReaders(const Engine &engine, const Graph &graph) {
  walk(graph.block(), [&](Node *node) {
    auto host = engine.hostOps.find(node->kind());
    if (host != engine.hostOps.end() && host->second.op.callback &&
        !host->second.schema.writesFirst)
      node->set("only_reads", Datum(true));
    if (node->has("Subgraph"))
      markReaders(engine, node->subgraph());
  });
}

Function functionOf(const Engine::Host &host) {
  Function function{parseGraph(host.op.composition)};
  Graph &graph = *function.graph;
  if (std::optional<std::string> fault = findFault(graph))
    fail("it is not a valid graph: {}", *fault);
  if (host.schema.variadic || graph.inputs().size() != host.schema.arguments.size())
    fail("it has {} inputs, but needs one for each argument of {}", graph.inputs().size(),
         host.op.schema);
  liftClosures(graph);
  walk(graph.block(), [&](Node *node) { node->place = host.schema.name + ", " + node->place; });
  for (const Value *input : graph.inputs()) {
    const Schema::Argument &argument = host.schema.arguments[input->index()];
    function.arguments.push_back({argument.name, input->type, defaultOf(argument)});
  }
  return function;
}

} // namespace

void addHostOps(const Engine &engine, Program &program) {
  for (const auto &[name, host] : engine.hostOps)
    if (!host.op.composition.empty())
      program.functions[name] = withPlace(fmt::format("the composition of {}", name),
                                          [&host = host] { return functionOf(host); });
  if (!engine.hostOps.empty())
    for (const auto &[name, function] : program.functions)
      markReaders(engine, *function.graph);
}

} // namespace fusejit
