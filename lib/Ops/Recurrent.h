#pragma once

#include "Families.h"

// Recurrent layers, for PyTorch's ops and ONNX's alike.

namespace fusejit {

using Activation = std::function<Expr(Expr)>;
/// The hidden state, and for an LSTM the cell state. Each is [batch, features].
using States = std::vector<Expr>;

/// One direction of one layer. Weights are [gates * hidden, features], and biases are vectors.
struct Cell {
  enum class Kind : uint8_t { Plain, Gru, Lstm };
  Kind kind;
  Expr inputWeight, hiddenWeight;
  MaybeExpr inputBias, hiddenBias;
  /// Of the gates, the candidate and an LSTM's output. A plain cell has only the first.
  std::vector<Activation> activations;
  /// Which part of the weights each gate has: input, forget, candidate and output in an LSTM, and
  /// reset, update and candidate in a GRU.
  std::array<int64_t, 4> places{0, 1, 2, 3};

  /// An LSTM may project its output, let the input, output and forget gates see its cell state,
  /// and forget whatever share it takes in.
  MaybeExpr projection, peepholes;
  bool couplesGates = false;
  /// Whether a GRU resets the product of its state, and not the state.
  bool resetsProduct = true;

  static int64_t gatesOf(Kind kind) { return kind == Kind::Lstm ? 4 : kind == Kind::Gru ? 3 : 1; }
};

inline Expr sigmoid(Expr x) { return map(ScalarOp::Sigmoid, {x}); }

/// The next states, for an input of [batch, features].
States stepCell(Cell cell, Expr input, States states);

struct Unrolled {
  /// The hidden state at each step.
  Expr outputs;
  States last;
};
/// Runs over an input of [steps, batch, features]. Where `active`, of [steps, batch, 1], is false,
/// the states stay as they are and the output is zero.
Unrolled runCell(Cell cell, Expr input, States states, MaybeExpr active, bool reverse);

} // namespace fusejit
