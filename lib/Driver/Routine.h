#pragma once

#include "Task.h"

// Runs a graph that is more than one plan. Each block starts as one region. When a region turns out
// to hold a node that needs the runtime, it is split for good into that node and the regions before
// and after it. Nothing has run by then, since specialising has no effects.

namespace fusejit {

/// The values of one run of a routine, by slot.
using Environment = std::vector<Abstract>;

/// Where a node or a region finds an input.
struct Operand {
  /// Nothing for a constant.
  std::optional<size_t> slot;
  Abstract constant;

  const Abstract &in(const Environment &values) const { return slot ? values[*slot] : constant; }
};

class Stretch;

class Routine {
public:
  Routine(Engine &engine, const Graph &graph);
  ~Routine();

  std::vector<Abstract> run(Task &task, std::vector<Abstract> arguments) const;
  /// The regions and the nodes between them, as far as calls have reached them.
  std::string explain(std::string_view stage) const;

  size_t slotOf(const Value *value) const { return slots.at(value); }
  std::vector<Operand> operandsOf(std::span<Value *const> values) const;

  Engine &engine;
  const Graph &graph;

private:
  std::unordered_map<const Value *, size_t> slots;
  std::unique_ptr<class Body> body;
};

/// A block, ready to run.
class Body {
public:
  Body(const Routine &routine, const Block &block);
  ~Body();

  /// Takes the block's inputs from `passed`, and leaves its outputs there.
  void run(Task &task, Environment &values, std::vector<Abstract> &passed) const;
  std::string explain(std::string_view stage) const;

private:
  std::vector<size_t> inputs;
  std::unique_ptr<Stretch> whole;
  std::vector<Operand> outputs;
};

} // namespace fusejit
