// Groups grow from the last step backwards. Each step joins the groups of its consumers, which
// also merges them, and becomes an extra output if something else needs it too.

#include "Dataflow.h"
#include "Partition.h"

#include <fmt/format.h>

#include <algorithm>

namespace fusejit {
namespace {

/// LLVM's time grows faster than a kernel's size.
constexpr size_t largestGroup = 192;
/// How many earlier readers of a tensor a step tries to join.
constexpr size_t siblingsTried = 8;

class Fuser {
public:
  Fuser(Graph &graph, const PassContext &context)
      : graph(graph), context(context), steps(findSteps(graph)), partition(steps.size()) {
    for (size_t step = 0; step < steps.size(); ++step)
      for (size_t consumer : steps[step].consumers)
        partition.addEdge(step, consumer);
  }

  void run() {
    formEpilogues();
    // A merge can remove the cycle that stood in the way of an earlier one.
    if (joinConsumers())
      joinConsumers();
    joinSiblings();
    if (context.remarks)
      remarkOnNeighbours();
    std::vector<Members> groups;
    for (size_t cluster : partition.clustersInOrder())
      groups.emplace_back(partition.members(cluster));
    outlineGroups(graph, steps, groups);
  }

private:
  /// A matmul has the first claim on the maps that follow it, which it applies while its tiles are
  /// still in the cache.
  void formEpilogues() {
    for (Primitive joining : {Primitive::Map, Primitive::Matmul})
      for (size_t step = steps.size(); step-- > 0;) {
        const std::vector<size_t> &consumers = steps[step].consumers;
        auto inOneEpilogue = [&](size_t consumer) {
          return steps[consumer].primitive == Primitive::Map &&
                 std::ranges::all_of(
                     steps[consumer].reads,
                     [&](const Read &read) { return read.producer != step || read.inOrder; }) &&
                 partition.clusterOf(consumer) == partition.clusterOf(consumers[0]);
        };
        if (steps[step].primitive == joining && !consumers.empty() &&
            std::ranges::all_of(consumers, inOneEpilogue))
          tryJoin(step, consumers[0]);
      }
  }

  bool joinConsumers() {
    bool changed = false;
    for (size_t step = steps.size(); step-- > 0;)
      for (size_t consumer : steps[step].consumers)
        changed |= tryJoin(step, consumer);
    return changed;
  }

  /// Steps of one shape that read one tensor can share the loop over it.
  void joinSiblings() {
    std::unordered_map<const Value *, std::vector<size_t>> readers;
    for (size_t step = 0; step < steps.size(); ++step) {
      if (!steps[step].primitive || hasProduct(step))
        continue;
      for (const Read &read : steps[step].reads) {
        if (!read.inOrder || scalarOf(read.source))
          continue;
        std::vector<size_t> &earlier = readers[read.source];
        for (size_t sibling : std::span(earlier).last(std::min(earlier.size(), siblingsTried)))
          if (steps[sibling].node->output()->sizes() == steps[step].node->output()->sizes() ||
              sweptSizes(sibling) == sweptSizes(step))
            tryJoin(sibling, step);
        earlier.push_back(step);
      }
    }
  }

  const Indices &sweptSizes(size_t step) const {
    const Node &node = *steps[step].node;
    return (steps[step].primitive == Primitive::Reduce ? node.input(0) : node.output())->sizes();
  }

  bool hasProduct(size_t step) const {
    return std::ranges::any_of(partition.members(partition.clusterOf(step)), [&](size_t member) {
      return steps[member].primitive == Primitive::Matmul;
    });
  }

  /// Why two steps' groups should not be one, apart from their order. Null if they should.
  const char *findObstacle(size_t first, size_t second) const {
    size_t a = partition.clusterOf(first);
    size_t b = partition.clusterOf(second);
    if (!steps[first].primitive || !steps[second].primitive)
      return "a native step is no loop nest";
    if (!context.fuses)
      return "fusion is off";
    if (steps[first].isStatic != steps[second].isStatic)
      return "one is constant, and runs only once";
    if (partition.members(a).size() + partition.members(b).size() > largestGroup)
      return "the group would be too large to compile quickly";
    std::vector<size_t> members = partition.membersOfBoth(a, b);
    if (const char *obstacle = findObstacleToRows(steps, members, context))
      return obstacle;
    return recomputesLittle(steps, members, context)
               ? nullptr
               : "computing it at each use would cost more than storing it";
  }

  bool tryJoin(size_t first, size_t second) {
    size_t a = partition.clusterOf(first);
    size_t b = partition.clusterOf(second);
    return a != b && !findObstacle(first, second) && partition.tryMerge(a, b);
  }

  void remarkOnNeighbours() const {
    std::unordered_map<size_t, std::string> names;
    size_t groups = 0;
    for (size_t cluster : partition.clustersInOrder()) {
      const Step &step = steps[partition.members(cluster)[0]];
      names[cluster] = step.primitive ? fmt::format("group {}", groups++) : step.node->kind();
    }
    std::set<std::pair<size_t, size_t>> seen;
    for (size_t step = 0; step < steps.size(); ++step)
      for (size_t consumer : steps[step].consumers) {
        size_t a = partition.clusterOf(step);
        size_t b = partition.clusterOf(consumer);
        if (a == b || steps[step].isStatic || !seen.emplace(a, b).second)
          continue;
        const char *obstacle = findObstacle(step, consumer);
        context.remarks->push_back(
            fmt::format("{} feeds {}, but {}", names[a], names[b],
                        obstacle ? obstacle : "another group has to run between them"));
      }
  }

  Graph &graph;
  const PassContext &context;
  std::vector<Step> steps;
  Partition partition;
};

} // namespace

void fuse(Graph &graph, const PassContext &context) { Fuser(graph, context).run(); }

} // namespace fusejit
