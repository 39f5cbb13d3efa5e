// If, Loop, Scan and SequenceMap, as prim::If and prim::Loop. What each trip gives is appended to a
// list, which is stacked after the loop.

#include "Translator.h"

#include <limits>

namespace fusejit::onnx {
namespace {

Values firstOf(const Values &values, size_t count) {
  return {values.begin(), values.begin() + static_cast<ptrdiff_t>(count)};
}

Values joined(Values first, const Values &second) {
  first.append_range(second);
  return first;
}

Values branch(Translator &out, Value *condition, const std::function<Values(bool)> &body) {
  Node *node = out.append("prim::If", {condition});
  for (bool taken : {true, false})
    out.fillBlock(*node, [&](Block &) { return body(taken); });
  size_t count = node->blocks()[0]->outputs().size();
  if (count != node->blocks()[1]->outputs().size())
    fail("its branches give different numbers of outputs");
  while (node->outputs().size() < count)
    node->addOutput({});
  return node->outputs();
}

struct Trip {
  /// The next carried values, and then one item for each list.
  Values results;
  /// Null to run every trip.
  Value *continues = nullptr;
};

/// The last carried values, and then `listCount` lists.
Values loop(Translator &out, Value *trips, Value *starts, const Values &carried, size_t listCount,
            const std::function<Trip(Value *counter, const Values &carried)> &body) {
  Values lists(listCount);
  for (Value *&list : lists)
    list = out.emit("prim::ListConstruct", {});
  Value *always = out.constant(true);
  Node *node = out.append("prim::Loop", joined({trips, starts ? starts : always}, carried));
  out.fillBlock(*node, [&](Block &block) {
    Value *counter = block.addInput({Type::Kind::Int});
    Values current(carried.size());
    for (Value *&value : current)
      value = block.addInput({});
    Trip trip = body(counter, current);
    for (size_t i = 0; i < listCount; ++i)
      out.emit("aten::append", {lists[i], trip.results[carried.size() + i]});
    return joined({trip.continues ? trip.continues : always},
                  firstOf(trip.results, carried.size()));
  });
  while (node->outputs().size() < carried.size())
    node->addOutput({});
  return joined(node->outputs(), lists);
}

/// After no trips, only the declared `item` can tell the result's dtype and sizes.
Value *stackTrips(Translator &out, Value *list, const TypeProto &item, int64_t axis) {
  auto stack = [&] { return out.emit("aten::stack", {list, out.integer(axis)}); };
  std::optional<DType> dtype = findDType(item.elementType);
  std::vector<int64_t> sizes;
  for (const TypeProto::Size &size : item.sizes.value_or(std::vector<TypeProto::Size>()))
    sizes.push_back(std::max<int64_t>(size.value, 0));
  int64_t at = axis < 0 ? axis + std::ssize(sizes) + 1 : axis;
  if (!dtype || at < 0 || at > std::ssize(sizes))
    return stack();
  sizes.insert(sizes.begin() + at, 0);
  Value *hasItems = out.emit("aten::Bool", {out.emit("aten::len", {list})});
  return branch(out, hasItems, [&](bool any) {
    return Values{any ? stack() : out.constant(Tensor::empty(*dtype, Dims(sizes)))};
  })[0];
}

/// How many of the body's outputs follow the first `carried`.
size_t countScanOutputs(const GraphProto &body, size_t carried) {
  if (body.outputs.size() < carried)
    fail("its body gives {} outputs, but needs at least {}", body.outputs.size(), carried);
  return body.outputs.size() - carried;
}

/// How a scan walks along each of several tensors.
struct Walks {
  std::vector<int64_t> axes, reversed;
  static Walks forwards(size_t count) {
    return {std::vector<int64_t>(count), std::vector<int64_t>(count)};
  }
};

/// `values` are the states and then the sequences. `step` takes the states and one slice of each
/// sequence. `declared` ends with the types of the slices that it gives, if they are known.
Values scan(Translator &out, const Values &values, const Walks &reads, const Walks &writes,
            std::span<const ValueInfo> declared,
            const std::function<Values(const Values &)> &step) {
  size_t stateCount = values.size() - reads.axes.size();
  Values sequences(values.begin() + static_cast<ptrdiff_t>(stateCount), values.end());
  Value *length =
      out.emit("onnx::common_size", {out.emit("prim::ListConstruct", sequences),
                                     out.constant(List{{reads.axes.begin(), reads.axes.end()}})});
  auto trip = [&](Value *counter, Values arguments) {
    for (size_t i = 0; i < sequences.size(); ++i) {
      Value *at = reads.reversed[i] ? out.emit("aten::sub", {out.integer(-1), counter}) : counter;
      arguments.push_back(out.emit("aten::select", {sequences[i], out.integer(reads.axes[i]), at}));
    }
    return Trip{step(arguments)};
  };
  Values results =
      loop(out, length, nullptr, firstOf(values, stateCount), writes.axes.size(), trip);
  for (size_t i = 0; i < writes.axes.size(); ++i) {
    Value *&result = results[stateCount + i];
    result = stackTrips(out, result, declared.empty() ? TypeProto() : declared[stateCount + i].type,
                        writes.axes[i]);
    if (writes.reversed[i])
      result = out.emit("aten::flip", {result, out.constant(List{{writes.axes[i]}})});
  }
  return results;
}

} // namespace

Values translateIf(Translator &out, Call &call) {
  return branch(out, out.emit("aten::Bool", {call.input(0)}), [&](bool taken) {
    return out.translateBody(call.graph(taken ? "then_branch" : "else_branch"), {});
  });
}

Values translateLoop(Translator &out, Call &call) {
  const GraphProto &body = call.graph("body");
  Values carried = call.inputsFrom(2);
  size_t listCount = countScanOutputs(body, carried.size() + 1);
  Value *limit = call.optionalInput(0);
  Value *condition = call.optionalInput(1);
  Value *trips =
      limit ? out.emit("aten::Int", {limit}) : out.integer(std::numeric_limits<int64_t>::max());
  Value *starts = condition ? out.emit("aten::Bool", {condition}) : nullptr;
  Value *yes = out.constant(Tensor::scalar(Scalar::fromInt(1, DType::Bool)));
  auto trip = [&](Value *counter, const Values &current) {
    Values results =
        out.translateBody(body, joined({out.emit("prim::NumToTensor", {counter}), yes}, current));
    // As in ONNX Runtime, the body's condition counts even if the loop has none.
    Value *continues = results[0] == yes ? nullptr : out.emit("aten::Bool", {results[0]});
    return Trip{{results.begin() + 1, results.end()}, continues};
  };
  Values results = loop(out, trips, starts, carried, listCount, trip);
  for (size_t i = carried.size(); i < results.size(); ++i)
    results[i] = stackTrips(out, results[i], body.outputs[i + 1].type, 0);
  return results;
}

Values translateScan(Translator &out, Call &call) {
  const GraphProto &body = call.graph("body");
  bool isBatched = call.opset < 9;
  if (isBatched && call.optionalInput(0))
    fail("'sequence_lens' is not supported");
  Values values = call.inputsFrom(isBatched ? 1 : 0);
  int64_t sequenceCount = call.integer("num_scan_inputs");
  if (sequenceCount < 1 || sequenceCount > std::ssize(values))
    fail("{} of {} inputs cannot be scanned", sequenceCount, values.size());
  size_t listCount = countScanOutputs(body, values.size() - sequenceCount);
  Walks reads{call.integers("scan_input_axes", sequenceCount),
              call.integers(isBatched ? "directions" : "scan_input_directions", sequenceCount)};
  Walks writes{call.integers("scan_output_axes", listCount),
               call.integers("scan_output_directions", listCount)};
  auto scanOne = [&](const Values &given) {
    return scan(out, given, reads, writes, body.outputs,
                [&](const Values &arguments) { return out.translateBody(body, arguments); });
  };
  if (!isBatched)
    return scanOne(values);
  return scan(out, values, Walks::forwards(values.size()), Walks::forwards(body.outputs.size()), {},
              scanOne);
}

Values translateSequenceMap(Translator &out, Call &call) {
  const GraphProto &body = call.graph("body");
  Value *sequence = call.input(0);
  auto trip = [&](Value *counter, const Values &) {
    Values arguments;
    for (Value *input : call.inputsFrom(0))
      arguments.push_back(out.emit("onnx::mapped_item", {input, sequence, counter}));
    return Trip{out.translateBody(body, arguments)};
  };
  return loop(out, out.emit("aten::len", {sequence}), nullptr, {}, body.outputs.size(), trip);
}

} // namespace fusejit::onnx
