#include "Model.h"

#include "HostOps.h"
#include "SavedStates.h"

#include "fusejit/Driver/Pipeline.h"
#include "fusejit/Import/Import.h"
#include "fusejit/Ops/Registry.h"
#include "fusejit/Transforms/AliasAnalysis.h"

#include <algorithm>

namespace fusejit {
namespace {

bool readsStrides(const Graph &graph) {
  bool found = false;
  walk(graph.block(), [&](const Node *node) {
    found = found || OpRegistry::builtin().readsStrides(node->kind()) ||
            (node->has("Subgraph") && readsStrides(node->subgraph()));
  });
  return found;
}

} // namespace

Model::Model(const std::filesystem::path &path, const ModelBytes *memory, const Options &options)
    : name(path.filename().string()), engine(options) {
  Engine::Scope scope(engine);
  workspaces.isWasteful = [this] { return engine.arenaBytes > engine.arenaLimit; };
  loaded = importModel(path, memory, provenance);
  addHostOps(engine, loaded);
  withPlace(path.string(), [&] {
    restoreSavedStates(engine, loaded);
    flat = flattenModel(loaded);
    engine.weights.keep(flat.state);
    std::set<std::string_view> inputs;
    for (const auto &[methodName, flatMethod] : flat.methods)
      for (const Argument &argument : loaded.method(methodName).parameters()) {
        engine.weights.keep(argument.defaultValue.value_or(None()));
        inputs.insert(argument.name);
      }
    for (const DynamicDimension &dimension : engine.dynamicDimensions)
      if (!inputs.contains(dimension.input))
        fail("the model has no input named '{}'", dimension.input);
    engine.specializing.hasWrites = std::ranges::any_of(flat.methods, [](const auto &entry) {
      return entry.second.graph && (AliasAnalysis(*entry.second.graph).writesAnyTensor() ||
                                    readsStrides(*entry.second.graph));
    });
  });
}

std::unique_ptr<Graph> &Model::preparedGraph(std::string_view methodName) {
  std::unique_ptr<Graph> &graph = flat.graphOf(loaded, methodName);
  runProgramPipeline(*graph, engine.verifyEach, engine.testHooks);
  return graph;
}

MethodReport Model::inspect(const std::string &methodName) {
  const Function &function = loaded.method(methodName);
  MethodReport report{methodName, describeAll(function.parameters(), function),
                      describeAll(function.results, function)};
  try {
    const Graph &graph = *preparedGraph(methodName);
    for (const auto &[kind, nodes] : findUnknownOps(graph, engine.specializing))
      report.unsupportedOps.push_back({kind, nodes[0]->place, nodes.size()});
  } catch (const Error &error) {
    report.refusal = error.what();
  }
  return report;
}

Method &Model::method(std::string_view methodName) {
  std::scoped_lock lock(mutex);
  if (auto found = methods.find(methodName); found != methods.end())
    return *found->second;
  std::unique_ptr<Graph> &graph = preparedGraph(methodName);
  checkOpsAreKnown(*graph, engine.specializing);
  auto made = std::make_unique<Method>(engine, std::move(graph), loaded.method(methodName));
  return *methods.emplace(methodName, std::move(made)).first->second;
}

} // namespace fusejit
