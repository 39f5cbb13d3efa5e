#pragma once

#include "Terms.h"

#include "fusejit/IR/Assumptions.h"
#include "fusejit/Support/Target.h"

// A nest cuts its outer loops into boxes, each one work item. Within a box it runs passes one after
// another, and values go from one pass to the next through scratch memory.

namespace fusejit::kernel {

/// One term's values for one box.
struct Scratch {
  const Term *term;
  /// Its dimensions, outermost first. The last is padded to a multiple of `padding`, and the one
  /// before it to a multiple of `rowPadding`.
  std::vector<Var> layout;
  int padding = 1;
  int rowPadding = 1;
  /// Whether it is laid out for one contraction, and so serves no one else.
  bool isPacked = false;
  /// The pass that fills it.
  size_t pass = 0;
  int buffer = -1;
  Indices strides;
};

/// Some consecutive values of a loop, which one iteration computes together.
struct Neighbours {
  Var var;
  int count;
  /// Whether the vector loop is the outermost, so that one vector of weights serves a whole box.
  bool hasVectorOutside;
};

/// The `count` positions from `first` on, within `extent`. Their ranges show that only the
/// outermost can reach the padding.
Indices neighbouringPositions(Variable first, int count, const Index &extent);

/// One sweep over some of a box's loops.
struct Pass {
  /// The loops that it keeps and those that it reduces or scans, outermost first.
  std::vector<Var> kept, reduced;
  /// The reductions or scans that it computes, or its one contraction.
  std::vector<const Term *> totals;
  std::vector<const Write *> writes;
  /// The scratch that it fills beside the totals', as positions in Nest::scratch.
  std::vector<size_t> fills;
  /// For a contraction, the scratch with its right-hand side, unless that is read in place.
  std::optional<size_t> packed;
  /// Likewise with its RowOffset, unless the rows lie evenly after all.
  std::optional<size_t> rowOffsets;
  /// For a contraction that nothing else reads, the write that its tiles do themselves.
  const Write *direct = nullptr;

  /// Whether it copies one load to scratch in squares, along the last two kept loops. The load is
  /// contiguous in the first of them, and the scratch in the second.
  bool transposes = false;

  std::optional<Var> vector;
  int lanes = 1;
  /// How many vectors an iteration interleaves.
  int unroll = 1;
  std::optional<Neighbours> neighbours;
  /// Roughly the instructions for each vector.
  int cost = 1;

  const Term *contraction() const {
    return !totals.empty() && totals[0]->kind == Term::Kind::Contract ? totals[0] : nullptr;
  }
  VarSet domain() const { return setOf(kept) | setOf(reduced); }
};

/// An outer loop, and how much of it one box covers.
struct Axis {
  Var var;
  Index block = 1;
  /// A constant that `block` never exceeds.
  int64_t capacity = 1;
};

struct Nest {
  /// Outermost first.
  std::vector<Axis> axes;
  std::vector<Pass> passes;
  std::vector<Scratch> scratch;

  const Axis *axisOf(Var var) const;
  /// The scratch that holds `term` for any reader, or null.
  const Scratch *scratchOf(const Term *term) const;
  /// The scratch that `pass` reads `term` from, or null if it computes the term.
  const Scratch *storedBefore(const Term *term, size_t pass) const;
  /// The terms that `pass` evaluates, by rising id, down to those that it reads from scratch.
  std::vector<const Term *> termsOf(size_t pass) const;
};

struct ScheduleContext {
  const Formulas &formulas;
  const Target &target;
  const Assumptions &assumptions;

  const Index &extent(Var var) const { return formulas.extents[var]; }
  /// At least one.
  int64_t hint(Var var) const { return std::max<int64_t>(1, assumptions.hint(extent(var))); }
  /// The columns of a contraction's register tile.
  int panelWidth(const Term &contraction) const;
};

/// The loop that gives a contraction's tile its rows, if it has more than one.
std::optional<Var> rowsOf(const Term &contraction, std::span<const Var> kept);

/// Groups the writes into nests, and orders each one's passes.
std::vector<Nest> formNests(const ScheduleContext &context);
/// Chooses each pass's vector loop. Work that repeats for every row moves to a pass of its own.
void vectorize(Nest &nest, const ScheduleContext &context);
/// Finds the sweeps that load much less if they take several positions of a loop at once.
void chooseNeighbours(Nest &nest, const ScheduleContext &context);
/// Sizes the boxes so that scratch memory stays in the cache and threads have items to share.
void chooseBlocks(Nest &nest, const ScheduleContext &context);

} // namespace fusejit::kernel
