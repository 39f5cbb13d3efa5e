#pragma once

#include "Guards.h"
#include "Records.h"

namespace fusejit::pt2 {

/// Stands between a caller's structured values and the flat ones of an exported graph.
class Signature {
public:
  Signature(const Json &program, Function &function, NodeWriter &out);

  /// Adds the function's parameters, and takes them apart into values for `leaves`, the Arguments
  /// that are the graph's user inputs. Checks them against all that the program assumes.
  Values takeInputs(std::span<const Json *const> leaves);
  /// Builds the function's result from its leaves, each with its Argument.
  void giveOutputs(std::span<const std::pair<const Json *, Value *>> leaves);

private:
  Type typeOf(const Json &leaf);
  const Json *metaOf(const Json &leaf) const;
  /// Each gives the type of what it took apart, or puts that of what it built in `type`.
  Type takeApart(const Tree &tree, Value *value, const std::string &path,
                 std::span<const Json *const> leaves);
  Value *build(const Tree &tree, std::span<const std::pair<const Json *, Value *>> &leaves,
               Type &type);
  Type checkLeaf(const Json &leaf, Value *value);
  void checkSize(const Index &declared, Value *size, const std::string &what);

  const Json &program, &graph, &call;
  Function &function;
  NodeWriter &out;
  Symbols symbols;
  Values taken;
  InputsByPath paths;
  /// What each symbol is in the call at hand.
  std::map<int, Value *> symbolValues;
};

} // namespace fusejit::pt2
