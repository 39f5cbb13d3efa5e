#pragma once

#include "../NodeWriter.h"
#include "Records.h"

namespace fusejit::pt2 {

/// Translates one of torch.export's graphs. Those of higher-order ops each get their own.
class Translator {
public:
  Translator(NodeWriter &out, size_t &depth) : out(out), depth(depth) {}

  /// Gives the graph's outputs for these inputs.
  Values translate(const Json &graph, const Values &inputs);
  /// The same for an Argument that holds a graph.
  Values translateNested(const Json &argument, const Values &inputs) const;

  /// The value of an Argument, and the items of one that is a list.
  Value *valueOf(const Json &argument);
  Values itemsOf(const Json &argument);

  NodeWriter &out;

private:
  void translateNode(const Json &node);
  Values translateOp(const std::string &target, const Json &node);
  /// Gives the names in an Argument their values.
  void define(const Json &argument, Value *value);
  Value *lookUp(const Json &name) const;

  size_t &depth;
  std::unordered_map<std::string, Value *> values;
};

/// The results of a node such as `cond`, or nothing if it is not supported.
std::optional<Values> translateHigherOrderOp(Translator &translator, std::string_view name,
                                             const Json &inputs);

/// The op for one of Python's operators or functions on numbers, such as "floordiv".
std::optional<std::string> opForPython(std::string_view name);

/// The name in an Argument that is one tensor or one symbolic number, or null.
const Json *nameIn(const Choice &argument);

} // namespace fusejit::pt2
