#pragma once

#include "fusejit/IR/Assumptions.h"
#include "fusejit/IR/Graph.h"

#include <set>

namespace fusejit {

/// The form of an argument or a result. The arguments' tensors, depth first, are the inputs of the
/// specialised graph. Tensors, containers and opaque values are objects, and are numbered: the
/// arguments' as they are entered, and the results' as they are completed.
struct Pattern {
  /// Complete for a tensor, and Any for an argument that is opaque.
  Type type;
  /// An int, a float's bits, or the offset of a resulting tensor in its source.
  Index number;
  /// None, a bool, a string, a tensor that is a result's source, or a tensor argument's elements.
  Datum constant;
  /// Of a list or a tuple. Or of a dict or an object, as keys and values in turn. Or an integer
  /// tensor argument's elements.
  std::vector<Pattern> items;

  /// Where a result comes from.
  enum class Source : uint8_t {
    /// The fields above tell all.
    Itself,
    /// It is the arguments' object `which`, or the results' earlier one.
    Argument,
    Earlier,
    /// It is a view of the arguments' object `which`, of the graph's output `which`, or of
    /// `constant`.
    ArgumentMemory,
    OutputMemory,
    ConstantMemory,
  };
  Source source = Source::Itself;
  size_t which = 0;
};

/// Consecutive nodes of one block, to be planned together.
struct Region {
  const Graph *graph;
  std::vector<Node *> nodes;
  /// What they take from before and give to what follows, constants aside.
  std::vector<Value *> inputs, outputs;

  static Region wholeOf(const Graph &graph) {
    return {&graph, graph.nodes(), graph.inputs(), graph.outputs()};
  }
};

struct SpecializeOptions {
  /// Whether the result is a tuple of the outputs, which share memory and identity as the program's
  /// values do. Otherwise it is the only output or a tuple of several, each tensor a graph output.
  bool keepsAliases = false;
  /// Whether writes to arguments change only a copy of them.
  bool copiesArguments = false;
  /// Whether ops such as `t_` give a view of an argument, for the caller to put in its place.
  bool changesLayouts = false;
  /// Whether a node may throw NeedsRuntime merely to avoid a plan for each value of a symbol.
  bool mayDefer = true;
  /// Whether anything in the model writes to a tensor, or reads its strides.
  bool hasWrites = true;
  /// Whether large forks have another thread to run on.
  bool hasThreads = false;
  /// The ops that the embedder runs.
  std::set<std::string, std::less<>> hostOps;
  /// If given, it is told of each op that is applied.
  std::function<void(std::string_view)> onOp;
};

struct Specialization {
  /// Primitives and tensor constants alone.
  std::unique_ptr<Graph> graph;
  Pattern result;
};

/// Interprets a region for arguments of the given form. It folds everything that is no tensor,
/// takes the branches that follow, unrolls short loops, inlines small forks, turns writes into pure
/// updates, and decomposes ops into primitives. The first node that allows none of this throws
/// NeedsRuntime.
///
///   %n : int = aten::size(%x, %zero)           %y : Float(s0*4) = fj::view[map=(...)](%x)
///   %y : Tensor = aten::flatten(%x)       =>   %k : Long() = fj::index[value=(s0)]()
///   %z : Tensor = aten::mul(%y, %n)            %f : Float() = fj::cast(%k)
///                                              %z : Float(s0*4) = fj::mul(%y, %f)
Specialization specialize(const Region &region, std::vector<Pattern> arguments,
                          Assumptions &assumptions, const SpecializeOptions &options = {});

/// The nodes of each op that is not supported, in any branch.
using NodesByKind = std::map<std::string, std::vector<const Node *>>;
NodesByKind findUnknownOps(const Graph &graph, const SpecializeOptions &options);

/// Raises an Error that lists every unknown op, if there is one that every call would reach.
void checkOpsAreKnown(const Graph &graph, const SpecializeOptions &options);

} // namespace fusejit
