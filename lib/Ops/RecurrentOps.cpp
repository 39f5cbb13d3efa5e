// LSTM, GRU and plain recurrent layers, and the packing of their sequences.

#include "Recurrent.h"
#include "Transfer.h"

#include <algorithm>

namespace fusejit {
namespace {

using Exprs = std::vector<Expr>;
using Kind = Cell::Kind;

Expr itemAt(Expr x, int64_t position) { return squeeze(slice(x, 0, position, 1), {0}); }
Expr relu(Expr x) { return maximum(0, x); }

void requireLeading(Expr x, size_t rank, int64_t count) {
  if (x.rank() != rank || !x.assumptions().equal(x.size(0), count))
    fail("expected {} dimensions, the first of size {}, but got {}", rank, count, x.describe());
}

/// The output, and then each state's last values, stacked.
Abstract gatherResults(Expr output, const std::vector<States> &lasts, int64_t dim = 0) {
  std::vector<Abstract> results{output};
  for (size_t state = 0; state < lasts[0].size(); ++state) {
    Exprs pieces;
    for (const States &last : lasts)
      pieces.push_back(last[state]);
    results.emplace_back(stack(pieces, dim));
  }
  return tupleOf(std::move(results));
}

/// PyTorch's stack of layers.
struct Layers {
  Kind kind;
  std::vector<Activation> activations;

  /// Gives the output of the last layer, and adds the last states of each to `lasts`.
  Expr run(Expr input, const Exprs &initial, const Exprs &parameters, bool hasBiases, int64_t count,
           bool bidirectional, MaybeExpr active, std::vector<States> &lasts) const {
    int64_t directions = bidirectional ? 2 : 1;
    int64_t plain = hasBiases ? 4 : 2;
    int64_t each = count > 0 ? std::ssize(parameters) / directions / count : 0;
    if ((each != plain && (each != plain + 1 || kind != Kind::Lstm)) ||
        each * directions * count != std::ssize(parameters))
      fail("{} parameters do not make {} layers", parameters.size(), count);
    for (int64_t layer = 0; layer < count; ++layer) {
      Exprs outputs;
      for (int64_t number = layer * directions; std::ssize(outputs) < directions; ++number) {
        auto own = std::span(parameters).subspan(number * each, each);
        Cell cell{kind,
                  own[0],
                  own[1],
                  hasBiases ? own[2] : MaybeExpr(),
                  hasBiases ? own[3] : MaybeExpr(),
                  activations};
        if (each > plain)
          cell.projection = own.back();
        States first;
        for (Expr state : initial) {
          requireLeading(state, 3, count * directions);
          first.push_back(itemAt(state, number));
        }
        Unrolled unrolled = runCell(cell, input, first, active, /*reverse=*/!outputs.empty());
        outputs.push_back(unrolled.outputs);
        lasts.push_back(unrolled.last);
      }
      input = concat(outputs, 2);
    }
    return input;
  }
};

void defineLayers(OpRegistry &ops, std::string_view name, const Layers &layers) {
  bool isLstm = layers.kind == Kind::Lstm;
  std::string state = isLstm ? "Tensor[] hx" : "Tensor hx";
  std::string shared = state + ", Tensor[] params, bool has_biases, int num_layers, float dropout, "
                               "bool train, bool bidirectional";
  const char *results = isLstm ? "(Tensor, Tensor, Tensor)" : "(Tensor, Tensor)";
  ops.define(
      fmt::format("aten::{}(Tensor input, {}, bool batch_first) -> {}", name, shared, results),
      [layers](Expr input, const Exprs &initial, const Exprs &parameters, bool hasBiases,
               int64_t count, double dropout, bool train, bool bidirectional, bool batchFirst) {
        requireInference(train && dropout != 0 && count > 1);
        auto swap = [&](Expr x) { return batchFirst && x.rank() > 1 ? transpose(x, 0, 1) : x; };
        std::vector<States> lasts;
        Expr output = layers.run(swap(input), initial, parameters, hasBiases, count, bidirectional,
                                 {}, lasts);
        return gatherResults(swap(output), lasts);
      });
  // Packed sequences are padded for the layers, so that one plan serves all lengths.
  ops.define(
      fmt::format("aten::{}(Tensor data, Tensor batch_sizes, {}) -> {}", name, shared, results),
      [layers](Expr data, Expr batches, const Exprs &initial, const Exprs &parameters,
               bool hasBiases, int64_t count, double dropout, bool train, bool bidirectional) {
        requireInference(train && dropout != 0 && count > 1);
        if (data.rank() != 2 || batches.rank() != 1 || batches.dtype() != DType::Int64 ||
            initial.empty() || initial[0].rank() != 3)
          fail("{} and {} are no packed sequences for these states", data.describe(),
               batches.describe());
        Builder &builder = *data.builder;
        Expr ends = scan(ScalarOp::Add, batches, 0);
        Expr starts = ends - batches;
        Expr member = positions(builder, {1, initial[0].size(1)}, 1);
        Expr active = member < unsqueeze(batches, 1);
        Expr padded = applyTensorOp("aten::embedding", data,
                                    {where(active, unsqueeze(starts, 1) + member, 0)});
        std::vector<States> lasts;
        Expr output = layers.run(padded, initial, parameters, hasBiases, count, bidirectional,
                                 unsqueeze(active, 2), lasts);
        Expr row = positions(builder, {data.size(0)}, 0);
        Expr step = applyTensorOp("aten::bucketize", row, {ends, false, true});
        Expr place = row - applyTensorOp("aten::gather", starts, {Index(0), step});
        return gatherResults(applyTensorOp("aten::index", output, {tupleOf({step, place})}), lasts);
      });
  ops.define(fmt::format("aten::{}_cell(Tensor input, {}, Tensor w_ih, Tensor w_hh, "
                         "Tensor? b_ih=None, Tensor? b_hh=None) -> {}",
                         name, state, isLstm ? "(Tensor, Tensor)" : "Tensor"),
             [layers](Expr input, const Exprs &states, Expr inputWeight, Expr hiddenWeight,
                      MaybeExpr inputBias, MaybeExpr hiddenBias) {
               States next = stepCell({layers.kind, inputWeight, hiddenWeight, inputBias,
                                       hiddenBias, layers.activations},
                                      input, states);
               return next.size() == 1 ? next[0] : tupleOf({next[0], next[1]});
             });
}

/// A bool matrix whose row n starts with `counts[n]` trues, and the counts of its columns. The
/// counts must be positive and must not rise.
std::pair<Tensor, Tensor> staircase(const Tensor &given, int64_t mostColumns) {
  Tensor counts = converted(given, DType::Int64);
  std::span<const int64_t> rows(counts.as<int64_t>(), counts.numel());
  if (given.rank() != 1 || given.dtype != DType::Int64 || rows.empty() || rows.back() <= 0 ||
      rows[0] > mostColumns || !std::ranges::is_sorted(rows, std::greater()))
    fail("expected a vector of int64 lengths between 1 and {}, in decreasing order", mostColumns);
  Tensor mask = Tensor::empty(DType::Bool, {std::ssize(rows), rows[0]});
  Tensor columns = Tensor::empty(DType::Int64, {rows[0]});
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    for (int64_t column = 0; column < rows[0]; ++column)
      mask.as<bool>()[row * rows[0] + column] = column < rows[row];
    std::fill_n(columns.as<int64_t>(), rows[row], row + 1);
  }
  return {mask, columns};
}

Tensor swapLeading(Tensor x) {
  std::swap(x.sizes[0], x.sizes[1]);
  std::swap(x.strides[0], x.strides[1]);
  return x;
}

void pack(NativeCall &call, const Tensor &input, const Tensor &lengths, bool batchFirst) {
  if (input.rank() < 2)
    fail("expected a batch of sequences, but got {}", describe(input));
  Tensor steps = batchFirst ? swapLeading(input) : input;
  auto [mask, batches] = staircase(lengths, steps.sizes[0]);
  Selection(narrowed(steps, 0, 0, batches.numel()), {swapLeading(mask)}).read(call);
  call.update(batches);
}

void unpack(NativeCall &call, const Tensor &data, const Tensor &batches, bool batchFirst,
            Scalar padding, int64_t total) {
  if (data.rank() == 0)
    fail("expected packed sequences, but got {}", describe(data));
  auto [mask, lengths] = staircase(batches, data.sizes[0]);
  if (total > 0 && total < batches.numel())
    fail("the total length {} is below that of the longest sequence", total);
  Dims sizes{std::max(total, batches.numel()), lengths.numel()};
  if (batchFirst)
    std::swap(sizes[0], sizes[1]);
  std::for_each(data.sizes.begin() + 1, data.sizes.end(), [&](int64_t n) { sizes.append(n); });
  Tensor padded = call.result(data.dtype, sizes);
  fillElements(padded, padding);
  Selection(narrowed(batchFirst ? swapLeading(padded) : padded, 0, 0, batches.numel()), {mask})
      .write(call, data, Combine::Replace);
  call.update(lengths);
}

using Floats = std::optional<std::vector<double>>;

/// ONNX's activations. Those that have an alpha or a beta take the next of each list.
std::vector<Activation> activationsNamed(const std::vector<std::string> &names, Floats alphas,
                                         Floats betas) {
  auto next = [](Floats &list, double otherwise) {
    if (!list || list->empty())
      return otherwise;
    double first = list->front();
    list->erase(list->begin());
    return first;
  };
  auto named = [&](std::string name) -> Activation {
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    if (name == "relu" || name == "tanh" || name == "sigmoid" || name == "softplus")
      return [name](Expr x) { return applyTensorOp("aten::" + name, x); };
    if (name == "softsign")
      return [](Expr x) { return x / (1 + abs(x)); };
    if (name == "leakyrelu")
      return [a = next(alphas, 0.01)](Expr x) { return where(x < 0, x * a, x); };
    if (name == "thresholdedrelu")
      return [a = next(alphas, 1)](Expr x) { return where(x > a, x, 0); };
    if (name == "elu")
      return [a = next(alphas, 1)](Expr x) { return applyTensorOp("aten::elu", x, {a}); };
    if (name == "affine")
      return [a = next(alphas, 1), b = next(betas, 0)](Expr x) { return x * a + b; };
    if (name == "scaledtanh")
      return [a = next(alphas, 1), b = next(betas, 1)](Expr x) { return tanh(x * b) * a; };
    if (name != "hardsigmoid")
      fail("the activation '{}' is unknown", name);
    return [a = next(alphas, 0.2), b = next(betas, 0.5)](Expr x) {
      return minimum(1, relu(x * a + b));
    };
  };
  std::vector<Activation> activations;
  activations.reserve(names.size());
  std::ranges::transform(names, std::back_inserter(activations), named);
  return activations;
}

/// The inputs and attributes of ONNX's three ops. `variant` is input_forget or linear_before_reset.
struct OnnxLayer {
  Expr input, inputWeights, hiddenWeights;
  MaybeExpr biases, lengths, hidden, memory, peepholes;
  Floats alphas, betas;
  std::optional<std::vector<std::string>> activations;
  std::optional<double> clip;
  std::string direction;
  int64_t layout, variant;

  Abstract run(Kind kind) const {
    if (direction != "forward" && direction != "reverse" && direction != "bidirectional")
      fail("the direction '{}' is unknown", direction);
    int64_t directions = direction == "bidirectional" ? 2 : 1;
    requireLeading(inputWeights, 3, directions);
    requireLeading(hiddenWeights, 3, directions);
    auto stepsFirst = [&](Expr x) {
      if (x.rank() != 3)
        fail("expected three dimensions, but got {}", x.describe());
      return layout != 0 ? transpose(x, 0, 1) : x;
    };
    Expr x = stepsFirst(input);
    MaybeExpr active;
    if (lengths)
      active = positions(*x.builder, {x.size(0), 1, 1}, 0) <
               unsqueeze(expand(cast(*lengths, DType::Int64), {x.size(1)}), 1);
    Exprs outputs;
    std::vector<States> lasts;
    for (int64_t number = 0; number < directions; ++number) {
      States first;
      for (MaybeExpr state : kind == Kind::Lstm ? std::vector{hidden, memory} : std::vector{hidden})
        first.push_back(state ? share(stepsFirst(*state), 3, number)
                              : expand(literal(x, 0), {x.size(1), hiddenWeights.size(2)}));
      Unrolled unrolled =
          runCell(cellOf(kind, number), x, first, active, number == 1 || direction == "reverse");
      outputs.push_back(unrolled.outputs);
      lasts.push_back(unrolled.last);
    }
    Expr output = stack(outputs, 1);
    return gatherResults(layout != 0 ? permute(output, {2, 0, 1, 3}) : output, lasts, layout != 0);
  }

  /// One direction's part of an input.
  Expr share(Expr x, size_t rank, int64_t number) const {
    requireLeading(x, rank, direction == "bidirectional" ? 2 : 1);
    return itemAt(x, number);
  }

  Cell cellOf(Kind kind, int64_t number) const {
    Cell cell{kind, itemAt(inputWeights, number), itemAt(hiddenWeights, number)};
    if (biases) {
      Expr both = share(*biases, 2, number);
      Index half = floorDiv(both.size(0), 2);
      cell.inputBias = slice(both, 0, 0, half);
      cell.hiddenBias = slice(both, 0, half, both.size(0) - half);
    }
    if (peepholes)
      cell.peepholes = share(*peepholes, 2, number);
    std::vector<std::string> usual{kind == Kind::Plain ? "Tanh" : "Sigmoid"};
    usual.resize(static_cast<size_t>(kind) + 1, "Tanh");
    cell.activations = activationsNamed(activations.value_or(usual), alphas, betas);
    int64_t skipped = activations ? number * std::ssize(usual) : 0;
    if (std::ssize(cell.activations) < skipped + std::ssize(usual))
      fail("each direction needs {} activations", usual.size());
    cell.activations.erase(cell.activations.begin(), cell.activations.begin() + skipped);
    // As in ONNX Runtime, an LSTM's cell state is not clipped on its way out.
    for (size_t i = 0; clip && i < std::min<size_t>(usual.size(), 2); ++i)
      cell.activations[i] = [activate = cell.activations[i], limit = *clip](Expr x) {
        return activate(minimum(limit, maximum(-limit, x)));
      };
    cell.places =
        kind == Kind::Lstm ? std::array<int64_t, 4>{0, 2, 3, 1} : std::array<int64_t, 4>{1, 0, 2};
    cell.couplesGates = cell.resetsProduct = variant != 0;
    return cell;
  }
};

void defineOnnxLayers(OpRegistry &ops) {
  using Names = const std::optional<std::vector<std::string>> &;
  auto schema = [](std::string_view name, std::string_view inputs, std::string_view variant) {
    return fmt::format("onnx::{}(Tensor X, Tensor W, Tensor R, Tensor? B=None, "
                       "Tensor? sequence_lens=None, Tensor? initial_h=None, {}*, "
                       "float[]? activation_alpha=None, float[]? activation_beta=None, "
                       "str[]? activations=None, float? clip=None, str direction='forward', "
                       "int layout=0, int {}=0, int? hidden_size=None) -> (Tensor, Tensor{})",
                       name, inputs, variant, inputs.empty() ? "" : ", Tensor");
  };
  ops.define(schema("LSTM", "Tensor? initial_c=None, Tensor? P=None, ", "input_forget"),
             [](Expr x, Expr w, Expr r, MaybeExpr b, MaybeExpr lengths, MaybeExpr h, MaybeExpr c,
                MaybeExpr p, const Floats &alphas, const Floats &betas, Names names,
                std::optional<double> clip, const std::string &direction, int64_t layout,
                int64_t variant) {
               return OnnxLayer{x,      w,     r,     b,    lengths,   h,      c,      p,
                                alphas, betas, names, clip, direction, layout, variant}
                   .run(Kind::Lstm);
             });
  for (Kind kind : {Kind::Gru, Kind::Plain})
    ops.define(schema(kind == Kind::Gru ? "GRU" : "RNN", "", "linear_before_reset"),
               [kind](Expr x, Expr w, Expr r, MaybeExpr b, MaybeExpr lengths, MaybeExpr h,
                      const Floats &alphas, const Floats &betas, Names names,
                      std::optional<double> clip, const std::string &direction, int64_t layout,
                      int64_t variant) {
                 return OnnxLayer{x,      w,     r,     b,    lengths,   h,      {},     {},
                                  alphas, betas, names, clip, direction, layout, variant}
                     .run(kind);
               });
}

} // namespace

void defineRecurrentOps(OpRegistry &ops) {
  Activation squash = [](Expr x) { return tanh(x); };
  defineLayers(ops, "lstm", {Kind::Lstm, {sigmoid, squash, squash}});
  defineLayers(ops, "gru", {Kind::Gru, {sigmoid, squash}});
  defineLayers(ops, "rnn_tanh", {Kind::Plain, {squash}});
  defineLayers(ops, "rnn_relu", {Kind::Plain, {relu}});
  ops.defineNative("aten::_pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first) "
                   "-> (Tensor, Tensor)",
                   pack);
  ops.defineNative("aten::_pad_packed_sequence(Tensor data, Tensor batch_sizes, bool batch_first, "
                   "Scalar padding_value, int total_length) -> (Tensor, Tensor)",
                   unpack);
  defineOnnxLayers(ops);
}

} // namespace fusejit
