// One ONNX node as ops. As a rule it becomes onnx::<op> in its newest form, with the attributes as
// keyword arguments. The tables hold the exceptions.

#include "Translator.h"

#include <algorithm>
#include <limits>

namespace fusejit::onnx {
namespace {

template <typename T>
using Table = std::map<std::string_view, T>;
using NameSet = std::set<std::string_view>;

/// Ops without attributes that mean what PyTorch's do.
// clang-format off
const Table<std::string_view> atenOps{
    {"Abs", "abs"}, {"Acos", "acos"}, {"Acosh", "acosh"}, {"Add", "add"}, {"And", "logical_and"},
    {"Asin", "asin"}, {"Asinh", "asinh"}, {"Atan", "atan"}, {"Atanh", "atanh"},
    {"BitwiseAnd", "bitwise_and"}, {"BitwiseNot", "bitwise_not"}, {"BitwiseOr", "bitwise_or"},
    {"BitwiseXor", "bitwise_xor"}, {"Ceil", "ceil"}, {"Cos", "cos"}, {"Cosh", "cosh"},
    {"Equal", "eq"}, {"Erf", "erf"}, {"Exp", "exp"}, {"Expm1", "expm1"}, {"Floor", "floor"},
    {"Greater", "gt"}, {"GreaterOrEqual", "ge"}, {"HardSwish", "hardswish"}, {"IsNaN", "isnan"},
    {"Less", "lt"}, {"LessOrEqual", "le"}, {"Log", "log"}, {"Log1p", "log1p"},
    {"MatMul", "matmul"}, {"Mish", "mish"}, {"Mul", "mul"}, {"Neg", "neg"}, {"Not", "logical_not"},
    {"Or", "logical_or"}, {"Reciprocal", "reciprocal"}, {"Relu", "relu"}, {"Round", "round"},
    {"Sigmoid", "sigmoid"}, {"Sin", "sin"}, {"Sinh", "sinh"}, {"Sqrt", "sqrt"}, {"Sub", "sub"},
    {"Tan", "tan"}, {"Tanh", "tanh"}, {"Where", "where"}, {"Xor", "logical_xor"}};

/// Their definitions give a tuple, even to a node that names one output.
const NameSet opsWithSeveralOutputs{
    "onnx::Attention", "onnx::BatchNormalization", "onnx::CausalConvWithState",
    "onnx::Dropout", "onnx::DynamicQuantizeLinear",
    "onnx::GRU", "onnx::LSTM", "onnx::LayerNormalization", "onnx::MaxPool", "onnx::RNN",
    "onnx::SimplifiedLayerNormalization", "onnx::SoftmaxCrossEntropyLoss", "onnx::Split",
    "onnx::TopK", "onnx::Unique", "com_microsoft::Attention",
    "com_microsoft::EmbedLayerNormalization", "com_microsoft::GroupQueryAttention",
    "com_microsoft::MultiHeadAttention", "com_microsoft::QAttention",
    "com_microsoft::QEmbedLayerNormalization",
    "com_microsoft::SkipLayerNormalization", "com_microsoft::SkipSimplifiedLayerNormalization"};

/// Below opset 7, these had other rules that no attribute gives away.
const NameSet opsThatDifferedBefore7{
    "BatchNormalization", "Dropout", "GRU", "GlobalLpPool", "LSTM", "LpPool", "PRelu", "Pad", "RNN",
    "Selu", "Tile", "Upsample"};

/// Their values are ONNX's numbers for element types, and become PyTorch's.
const NameSet typeAttributes{
    "dtype", "output_datatype", "output_dtype", "precision", "softmax_precision", "stash_type", "to"};

/// Runtimes disagree on what any value but 0 and 1 means.
const NameSet flagAttributes{
    "allowzero", "ceil_mode", "do_rotary", "interleaved", "is_causal", "keepdims", "largest",
    "noop_with_empty_axes", "rotary_interleaved", "select_last_index", "sorted", "training_mode",
    "unidirectional"};
// clang-format on

/// Attributes that later opsets turned into inputs, from input 1 on.
const Table<std::vector<std::string_view>> formerAttributes{
    {"Clip", {"min", "max"}}, {"Dropout", {"ratio"}},  {"Pad", {"pads", "value"}},
    {"Reduce", {"axes"}},     {"Reshape", {"shape"}},  {"Slice", {"starts", "ends", "axes"}},
    {"Split", {"split"}},     {"Squeeze", {"axes"}},   {"TopK", {"k"}},
    {"Unsqueeze", {"axes"}},  {"Upsample", {"scales"}}};

/// A number as a scalar, or a list of them as a vector.
Tensor tensorOfNumbers(const std::optional<Datum> &numbers, DType dtypeIfEmpty = DType::Int64) {
  auto scalarOf = [](const Datum &number) {
    if (!number.is<int64_t>() && !number.is<double>())
      fail("expected an attribute of numbers, but got {}", describe(number));
    return number.is<int64_t>() ? Scalar::fromInt(number.get<int64_t>())
                                : Scalar::fromFloat(number.get<double>(), DType::Float32);
  };
  const List *list = numbers ? numbers->getIf<List>() : nullptr;
  if (!list)
    return Tensor::scalar(scalarOf(numbers.value_or(None())));
  Tensor tensor =
      Tensor::empty(list->items.empty() ? dtypeIfEmpty : scalarOf(list->items[0]).dtype(),
                    {std::ssize(list->items)});
  for (int64_t i = 0; i < tensor.numel(); ++i)
    tensor.set(i, scalarOf(list->items[i]));
  return tensor;
}

void moveAttributesToInputs(Translator &out, Call &call) {
  auto found = formerAttributes.find(call.node.op.starts_with("Reduce") ? "Reduce" : call.node.op);
  if (found == formerAttributes.end())
    return;
  for (size_t i = 0; i < found->second.size(); ++i)
    if (auto attribute = call.attributes.extract(found->second[i])) {
      if (call.optionalInput(i + 1))
        fail("'{}' is both an attribute and an input", attribute.key());
      call.inputs.resize(std::max(call.inputs.size(), i + 2));
      call.inputs[i + 1] = out.constant(tensorOfNumbers(attribute.mapped().plain));
    }
}

/// Rewrites a node of the standard domain to its op's newest form, and gives that op's name.
std::string_view upgrade(Translator &out, Call &call) {
  std::string_view op = call.node.op;
  int64_t opset = call.opset;
  if (opset < 7 && opsThatDifferedBefore7.contains(op))
    fail("the op's form in opset {} is not supported; convert the model to opset 7 or later",
         opset);
  if (op == "Clip" && opset < 11) {
    call.setDefault("min", double{std::numeric_limits<float>::lowest()});
    call.setDefault("max", double{std::numeric_limits<float>::max()});
  }
  moveAttributesToInputs(out, call);
  if (op == "Upsample" || (op == "Resize" && opset < 11)) {
    call.inputs = {call.input(0), nullptr, call.input(1)};
    call.setDefault("coordinate_transformation_mode", std::string("asymmetric"));
    call.setDefault("nearest_mode", std::string("ceil_if_shrinking"));
    return "Resize";
  }
  if (op == "Scatter")
    return "ScatterElements";
  if (int64_t count = std::ssize(call.node.outputs); op == "Split") {
    call.setDefault("num_outputs", count);
    if (call.integer("num_outputs") != count)
      fail("'num_outputs' is not the number of its outputs, {}", count);
  }
  if (op == "Dropout" && opset < 10)
    call.setDefault("float_mask", true);
  if ((op == "Softmax" || op == "LogSoftmax" || op == "Hardmax") && opset < 13) {
    call.setDefault("axis", int64_t{1});
    call.setDefault("flattens", true);
  }
  if (op == "RoiAlign" && opset < 16)
    call.setDefault("coordinate_transformation_mode", std::string("output_half_pixel"));
  if (op == "DFT" && opset < 20) {
    call.inputs = {call.input(0), call.optionalInput(1),
                   out.constant(tensorOfNumbers(call.integer("axis", 1)))};
    call.attributes.erase("axis");
  }
  if (op == "HammingWindow" && opset < 29) {
    call.setDefault("alpha", 25.0 / 46);
    call.setDefault("beta", 21.0 / 46);
  }
  if (op == "BatchNormalization" && opset < 14 && call.node.outputs.size() > 1 &&
      !call.node.outputs[1].empty())
    call.setDefault("training_mode", int64_t{1});
  return op;
}

/// Keeps a file from naming a node of fusejit's own, or the in-place form of an op.
std::string kindFor(std::string_view domain, std::string_view op) {
  std::string space = domain.empty() ? "onnx" : identifierFor(domain);
  if (!domain.empty() && NameSet{"aten", "fj", "onnx", "prim"}.contains(space))
    space = "custom_" + space;
  std::string kind = space + "::" + identifierFor(op);
  return kind.ends_with('_') ? kind + "op" : kind;
}

Values emitWithKeywords(Translator &out, const Call &call, const std::string &kind) {
  Values inputs = call.inputs;
  List keywords;
  for (const auto &[name, attribute] : call.attributes) {
    std::optional<Datum> value = attribute.plain;
    if (call.node.domain.empty() && typeAttributes.contains(name)) {
      if (call.integer(name) == 0)
        continue;
      value = scalarTypeCode(dtypeOf(call.integer(name)));
    }
    bool isFlag = flagAttributes.contains(name) && value && value->is<int64_t>();
    if (isFlag && call.integer(name) != 0 && call.integer(name) != 1 &&
        (call.node.domain.empty() || call.node.domain == "com.microsoft"))
      fail("'{}' must be 0 or 1, but it is {}", name, call.integer(name));
    // No op takes None for an attribute such as a graph, so a known one refuses it.
    inputs.push_back(attribute.tensor ? out.tensor(*attribute.tensor)
                                      : out.constant(value.value_or(None())));
    keywords.items.emplace_back(std::string(name));
  }
  Node *node = out.append(kind, inputs);
  if (!keywords.items.empty())
    node->set("keywords", Datum(std::move(keywords)));
  Value *result = node->addOutput({});
  if (call.node.outputs.size() == 1 && !opsWithSeveralOutputs.contains(kind))
    return {result};
  Values items(call.node.outputs.size());
  for (int64_t i = 0; i < std::ssize(items); ++i)
    if (!call.node.outputs[i].empty())
      items[i] = out.emit("prim::TupleIndex", {result, out.integer(i)});
  return items;
}

Values translateConstant(Translator &out, Call &call) {
  if (call.attributes.size() != 1)
    fail("expected one attribute, but got {}", call.attributes.size());
  const auto &[name, value] = *call.attributes.begin();
  if (name.starts_with("value_string"))
    fail("the element type string is not supported");
  DType dtypeIfEmpty = name == "value_floats" ? DType::Float32 : DType::Int64;
  return {value.tensor ? out.tensor(*value.tensor)
                       : out.constant(tensorOfNumbers(value.plain, dtypeIfEmpty))};
}

Value *combineInputs(Translator &out, const Call &call, const std::string &kind) {
  Value *result = call.input(0);
  for (Value *next : call.inputsFrom(1))
    result = out.emit(kind, {result, next});
  return result;
}

Value *positionAt(Translator &out, const Call &call, size_t input) {
  return call.optionalInput(input) ? out.emit("aten::Int", {call.input(input)}) : nullptr;
}

/// A sequence is a list, and an optional is None or its value.
const Table<Value *(*)(Translator &, const Call &)> composedOps{
    {"Identity", [](Translator &, const Call &call) { return call.input(0); }},
    {"Sum",
     [](Translator &out, const Call &call) { return combineInputs(out, call, "aten::add"); }},
    {"Max",
     [](Translator &out, const Call &call) { return combineInputs(out, call, "aten::maximum"); }},
    {"Min",
     [](Translator &out, const Call &call) { return combineInputs(out, call, "aten::minimum"); }},
    {"Mean",
     [](Translator &out, const Call &call) {
       return out.emit("aten::div", {combineInputs(out, call, "aten::add"),
                                     out.integer(std::ssize(call.inputs))});
     }},
    // The other attributes of a cast concern only 8-bit floats.
    {"Cast",
     [](Translator &out, const Call &call) {
       return out.emit("aten::to",
                       {call.input(0), out.integer(scalarTypeCode(dtypeOf(call.integer("to"))))});
     }},
    {"CastLike",
     [](Translator &out, const Call &call) { return out.emit("aten::type_as", call.inputs); }},
    {"NonZero",
     [](Translator &out, const Call &call) {
       return out.emit("aten::t", {out.emit("aten::nonzero", call.inputs)});
     }},
    {"Einsum",
     [](Translator &out, const Call &call) {
       auto equation = call.attributes.find("equation");
       if (equation == call.attributes.end() || !equation->second.plain)
         fail("the attribute 'equation' must be a string");
       return out.emit("onnx::Einsum", {out.constant(*equation->second.plain),
                                        out.emit("prim::ListConstruct", call.inputs)});
     }},
    {"Compress",
     [](Translator &out, const Call &call) {
       Value *data = call.attributes.contains("axis") ? call.input(0)
                                                      : out.emit("aten::flatten", {call.input(0)});
       Value *picks =
           out.emit("aten::squeeze", {out.emit("aten::nonzero", {call.input(1)}), out.integer(1)});
       return out.emit("aten::index_select", {data, out.integer(call.integer("axis", 0)), picks});
     }},
    {"Concat",
     [](Translator &out, const Call &call) {
       return out.emit("aten::cat", {out.emit("prim::ListConstruct", call.inputs),
                                     out.integer(call.integer("axis"))});
     }},
    {"ConcatFromSequence",
     [](Translator &out, const Call &call) {
       return out.emit(call.integer("new_axis", 0) ? "aten::stack" : "aten::cat",
                       {call.input(0), out.integer(call.integer("axis"))});
     }},
    {"SequenceEmpty",
     [](Translator &out, const Call &) { return out.emit("prim::ListConstruct", {}); }},
    {"SequenceConstruct",
     [](Translator &out, const Call &call) {
       return out.emit("prim::ListConstruct", call.inputsFrom(0));
     }},
    {"SequenceLength",
     [](Translator &out, const Call &call) {
       return out.emit("prim::NumToTensor", {out.emit("aten::len", call.inputs)});
     }},
    {"SequenceAt",
     [](Translator &out, const Call &call) {
       return out.emit("aten::__getitem__", {call.input(0), positionAt(out, call, 1)});
     }},
    {"SequenceInsert",
     [](Translator &out, const Call &call) {
       return out.emit("onnx::SequenceInsert",
                       {call.input(0), call.input(1), positionAt(out, call, 2)});
     }},
    {"SequenceErase",
     [](Translator &out, const Call &call) {
       return out.emit("onnx::SequenceErase", {call.input(0), positionAt(out, call, 1)});
     }},
    {"Optional",
     [](Translator &out, const Call &call) {
       return call.optionalInput(0) ? call.input(0) : out.constant(None());
     }},
    {"OptionalHasElement", [](Translator &out, const Call &call) {
       return out.emit("prim::NumToTensor",
                       {out.emit("aten::__isnot__", {call.optionalInput(0), nullptr})});
     }}};

const Table<Values (*)(Translator &, Call &)> structuralOps{{"Constant", translateConstant},
                                                            {"If", translateIf},
                                                            {"Loop", translateLoop},
                                                            {"Scan", translateScan},
                                                            {"SequenceMap", translateSequenceMap}};

} // namespace

Values translateOp(Translator &out, Call &call) {
  if (!call.node.domain.empty())
    return emitWithKeywords(out, call, kindFor(call.node.domain, call.node.op));
  std::string_view op = upgrade(out, call);
  if (auto found = structuralOps.find(op); found != structuralOps.end())
    return found->second(out, call);
  if (auto found = composedOps.find(op); found != composedOps.end())
    return {found->second(out, call)};
  auto aten = atenOps.find(op);
  return emitWithKeywords(
      out, call, aten == atenOps.end() ? kindFor("", op) : fmt::format("aten::{}", aten->second));
}

} // namespace fusejit::onnx
