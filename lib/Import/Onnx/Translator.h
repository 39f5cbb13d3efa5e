#pragma once

#include "../NodeWriter.h"
#include "Tensors.h"
#include "fusejit/Support/Check.h"

#include <unordered_set>

namespace fusejit::onnx {

using Names = std::unordered_map<std::string_view, Value *>;

/// One node, with its inputs looked up and a function's attributes filled in.
struct Call {
  const NodeProto &node;
  /// The version of its domain.
  int64_t opset;
  /// Null where one is omitted.
  Values inputs;
  Attributes attributes;

  Value *optionalInput(size_t position) const {
    return position < inputs.size() ? inputs[position] : nullptr;
  }
  Value *input(size_t position) const;
  /// The inputs from `first` on, of which none may be omitted.
  Values inputsFrom(size_t first) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  /// A list of `count` ints, which are zeros by default.
  std::vector<int64_t> integers(std::string_view name, size_t count) const;
  const GraphProto &graph(std::string_view name) const;
  void setDefault(std::string_view name, Datum value) { attributes.insert({name, {value}}); }
};

/// Walks ONNX's graphs and functions, and appends nodes to a block.
class Translator : public NodeWriter {
public:
  Translator(const ModelProto &model, const Origin &origin, Block &block);

  /// The outputs of `graph`, which sees `given` and the names of the graphs around it.
  Values translate(const GraphProto &graph, Names given);
  /// The same, with a value for each of its inputs.
  Values translateBody(const GraphProto &graph, const Values &arguments);

  Value *tensor(const TensorProto &proto);

private:
  struct Scope {
    const Scope *outer;
    Names values;
    /// Each becomes a constant where a node first reads it.
    std::unordered_map<std::string_view, const TensorProto *> initializers;
  };
  /// The model, or a call of one of its functions.
  struct Frame {
    const Opsets *opsets;
    Attributes attributes;
    Scope *scope = nullptr;
  };

  Value *lookUp(std::string_view name);
  /// Counts the copy towards the budget.
  AttributeProto copy(std::string_view name, const AttributeProto &attribute);
  void translateNode(const NodeProto &node);
  Values inlineCall(const FunctionProto &function, const Call &call);
  void rejectWidened(const Values &values) const;

  const ModelProto &model;
  std::map<std::array<std::string_view, 3>, const FunctionProto *> functions;
  TensorLoader tensors;
  /// The constants whose dtype is wider than the file's.
  std::unordered_set<const Value *> widened;
  Frame frame;
  size_t depth = 0;
  size_t visitedNodes = 0;
};

/// The values of a node that calls no function of the model, in the order of its outputs.
Values translateOp(Translator &out, Call &call);

Values translateIf(Translator &out, Call &call);
Values translateLoop(Translator &out, Call &call);
Values translateScan(Translator &out, Call &call);
Values translateSequenceMap(Translator &out, Call &call);

/// `name` in the letters that text IR allows.
std::string identifierFor(std::string_view name);

} // namespace fusejit::onnx
