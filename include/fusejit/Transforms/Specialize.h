#pragma once

#include "fusejit/IR/Assumptions.h"
#include "fusejit/IR/Graph.h"

namespace fusejit {

/// The form of an argument or a result. Its tensors, depth first, are the inputs or the outputs
/// of the specialised graph.
struct Pattern {
  /// For a tensor, complete.
  Type type;
  /// An int, or a float's bits.
  Index number;
  /// None, a bool or a string.
  Datum constant;
  /// Of a list or a tuple, or a dict's keys and values in turn.
  std::vector<Pattern> items;
};

struct Specialization {
  /// Primitives and tensor constants alone.
  std::unique_ptr<Graph> graph;
  Pattern result;
};

/// Interprets `graph` for arguments of the given form: it folds everything that is no tensor,
/// takes the branches that follow, and decomposes ops into primitives.
///
///   %n : int = aten::size(%x, %zero)           %y : Float(s0*4) = fj::view[map=(...)](%x)
///   %y : Tensor = aten::flatten(%x)       =>   %k : Long() = fj::index[value=(s0)]()
///   %z : Tensor = aten::mul(%y, %n)            %f : Float() = fj::cast(%k)
///                                              %z : Float(s0*4) = fj::mul(%y, %f)
Specialization specialize(const Graph &graph, std::vector<Pattern> arguments,
                          Assumptions &assumptions);

/// Raises an Error that lists every unknown op, if there is one that every call would reach.
void checkOpsAreKnown(const Graph &graph);

} // namespace fusejit
