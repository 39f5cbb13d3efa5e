#include "Recurrent.h"

#include <algorithm>

namespace fusejit {
namespace {

using Exprs = std::vector<Expr>;
using Kind = Cell::Kind;

/// The few nodes that compute a value which is the same in every call, in order, or else none.
std::vector<const Node *> staticSourcesOf(const Value *value) {
  constexpr size_t mostNodes = 32;
  std::vector<const Node *> found{value->node()};
  for (size_t i = 0; i < found.size(); ++i) {
    const Node &node = *found[i];
    if (i == mostNodes || !(node.is(kinds::constant) || (primitiveOf(node) && !usesSymbols(node))))
      return {};
    for (const Value *input : node.inputs())
      found.push_back(input->node());
  }
  return {found.rbegin(), found.rend()};
}

/// Builds a prim::Recurrence, and gives each state's values. `step` takes an item of each sequence,
/// the states and `shared`. Weights among those are copied into the step, which packs them.
Exprs recur(const Exprs &sequences, const Exprs &first, const Exprs &shared, bool reverse,
            const std::function<Exprs(const Exprs &, const Exprs &, const Exprs &)> &step) {
  Builder &outer = *first[0].builder;
  auto body = std::make_shared<Graph>();
  Builder builder(body->block().returnNode(), outer.assumptions);
  builder.place = outer.place;
  Exprs operands;
  auto enter = [&](Expr x, size_t dropped) {
    operands.push_back(x);
    Indices sizes(x.sizes().begin() + static_cast<ptrdiff_t>(dropped), x.sizes().end());
    return Expr{&builder, body->block().addInput(Type::tensor(x.dtype(), sizes))};
  };
  Exprs items;
  Exprs states;
  Exprs others;
  for (Expr sequence : sequences)
    items.push_back(enter(sequence, 1));
  for (Expr state : first)
    states.push_back(enter(state, 0));
  ValueMap copies;
  for (Expr x : shared) {
    std::vector<const Node *> nodes = staticSourcesOf(x.value);
    for (const Node *node : nodes)
      if (!copies.contains(node->output()))
        body->block().append(body->createClone(*node, copies));
    others.push_back(nodes.empty() ? enter(x, 0) : Expr{&builder, copies.at(x.value)});
  }
  Exprs next = step(items, states, others);
  Node *node = outer.createNode(kinds::recurrence, operands);
  node->set("sequences", Datum(std::ssize(sequences)));
  node->set("reverse", Datum(int64_t{reverse}));
  node->set("Subgraph", body);
  Exprs results;
  for (size_t i = 0; i < first.size(); ++i) {
    Indices sizes = first[i].sizes();
    body->block().addOutput(withSizes(next[i], sizes).value);
    sizes.insert(sizes.begin(), sequences[0].size(0));
    results.push_back({&outer, node->addOutput(Type::tensor(first[i].dtype(), sizes))});
  }
  return results;
}

Expr linear(Expr x, Expr weight, MaybeExpr bias) {
  Expr result = matmul(x, transpose(weight, 0, 1));
  return bias ? result + *bias : result;
}

/// The tensors that a step reads.
std::vector<Expr *> recurrentTensors(Cell &cell) {
  std::vector<Expr *> tensors{&cell.hiddenWeight};
  for (MaybeExpr *given : {&cell.hiddenBias, &cell.projection, &cell.peepholes})
    if (*given)
      tensors.push_back(&**given);
  return tensors;
}

/// Checks every size, and widens the tensors to what they are computed in.
void prepare(Cell &cell, Expr &input, States &states) {
  requireFloat(input);
  Expr given = input;
  auto check = [&](Expr &x, const Indices &sizes) {
    bool fits = x.dtype() == given.dtype() && x.rank() == sizes.size();
    for (size_t dim = 0; fits && dim < sizes.size(); ++dim)
      fits = x.assumptions().equal(x.size(dim), sizes[dim]);
    if (!fits)
      fail("{} does not fit a recurrent layer with the input {} and the hidden weight {}",
           x.describe(), given.describe(), cell.hiddenWeight.describe());
    x = widen(withSizes(x, sizes));
  };
  if (cell.hiddenWeight.rank() != 2 || cell.inputWeight.rank() != 2 ||
      states.size() != (cell.kind == Kind::Lstm ? 2U : 1U))
    fail("expected weight matrices, and two states for an LSTM or else one");
  Index hidden = floorDiv(cell.hiddenWeight.size(0), Cell::gatesOf(cell.kind));
  Index gates = hidden * Cell::gatesOf(cell.kind);
  Index output = cell.projection ? cell.hiddenWeight.size(1) : hidden;
  check(input, withSize(input.sizes(), input.rank() - 1, cell.inputWeight.size(1)));
  check(cell.inputWeight, {gates, input.sizes().back()});
  check(cell.hiddenWeight, {gates, output});
  for (MaybeExpr *bias : {&cell.inputBias, &cell.hiddenBias})
    if (*bias)
      check(**bias, {gates});
  if (cell.projection)
    check(*cell.projection, {output, hidden});
  if (cell.peepholes)
    check(*cell.peepholes, {hidden * 3});
  for (size_t i = 0; i < states.size(); ++i)
    check(states[i], {input.size(input.rank() - 2), i == 0 ? output : hidden});
}

/// `fed` is the input's share of the gates.
States advance(const Cell &cell, Expr fed, const States &states) {
  Expr hidden = states[0];
  Index width = floorDiv(fed.size(1), Cell::gatesOf(cell.kind));
  auto gate = [&](Expr all, size_t which, size_t dim = 1) {
    return slice(all, dim, width * cell.places[which], width);
  };
  const std::vector<Activation> &activate = cell.activations;
  if (cell.kind == Kind::Gru) {
    // The candidate comes last, and its product may have to wait for the reset gate.
    auto product = [&](Expr x, int64_t first, int64_t count) {
      auto part = [&](Expr all) { return slice(all, 0, width * first, width * count); };
      return linear(x, part(cell.hiddenWeight),
                    cell.hiddenBias ? part(*cell.hiddenBias) : cell.hiddenBias);
    };
    Expr recurrent = product(hidden, 0, cell.resetsProduct ? 3 : 2);
    Expr reset = activate[0](gate(fed, 0) + gate(recurrent, 0));
    Expr update = activate[0](gate(fed, 1) + gate(recurrent, 1));
    Expr remembered =
        cell.resetsProduct ? reset * gate(recurrent, 2) : product(reset * hidden, 2, 1);
    Expr candidate = activate[1](gate(fed, 2) + remembered);
    return {(hidden - candidate) * update + candidate};
  }
  Expr gates = fed + linear(hidden, cell.hiddenWeight, cell.hiddenBias);
  if (cell.kind == Kind::Plain)
    return {activate[0](gates)};
  auto opened = [&](size_t which, int64_t peephole, Expr seen) {
    Expr sum = gate(gates, which);
    return activate[0](
        cell.peepholes ? sum + slice(*cell.peepholes, 0, width * peephole, width) * seen : sum);
  };
  Expr taken = opened(0, 0, states[1]);
  Expr kept = cell.couplesGates ? 1 - taken : opened(1, 2, states[1]);
  Expr memory = kept * states[1] + taken * activate[1](gate(gates, 2));
  Expr output = opened(3, 1, memory) * activate[2](memory);
  return {cell.projection ? linear(output, *cell.projection, {}) : output, memory};
}

} // namespace

States stepCell(Cell cell, Expr input, States states) {
  if (input.rank() != 2)
    fail("expected an input of two dimensions, but got {}", input.describe());
  DType dtype = input.dtype();
  prepare(cell, input, states);
  states = advance(cell, linear(input, cell.inputWeight, cell.inputBias), states);
  for (Expr &state : states)
    state = cast(state, dtype);
  return states;
}

Unrolled runCell(Cell cell, Expr input, States states, MaybeExpr active, bool reverse) {
  if (input.rank() != 3 || input.assumptions().equal(input.size(0), 0))
    fail("expected a batch of sequences with at least one step, but got {}", input.describe());
  if (input.size(0) == 1 && !active) {
    States last = stepCell(cell, squeeze(input, {0}), states);
    return {unsqueeze(last[0], 0), last};
  }
  DType dtype = input.dtype();
  prepare(cell, input, states);
  // One product serves all steps.
  Index steps = input.size(0);
  Index batch = input.size(1);
  Expr fed =
      linear(reshape(input, {steps * batch, input.size(2)}), cell.inputWeight, cell.inputBias);
  Exprs sequences{reshape(fed, {steps, batch, fed.size(1)})};
  if (active)
    sequences.push_back(expand(*active, {steps, batch, 1}));
  Exprs shared;
  for (Expr *tensor : recurrentTensors(cell))
    shared.push_back(*tensor);
  auto step = [&](const Exprs &items, const States &before, const Exprs &weights) {
    auto weight = weights.begin();
    for (Expr *tensor : recurrentTensors(cell))
      *tensor = *weight++;
    States next = advance(cell, items[0], before);
    for (size_t i = 0; active && i < next.size(); ++i)
      next[i] = where(items[1], next[i], before[i]);
    return next;
  };
  Exprs all = recur(sequences, states, shared, reverse, step);
  Unrolled result{cast(active ? where(*active, all[0], 0) : all[0], dtype)};
  for (Expr history : all)
    result.last.push_back(cast(squeeze(slice(history, 0, reverse ? 0 : steps - 1, 1), {0}), dtype));
  return result;
}

} // namespace fusejit
