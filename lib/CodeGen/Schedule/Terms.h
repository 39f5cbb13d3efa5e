#pragma once

#include "fusejit/CodeGen/Schedule/Kernel.h"
#include "fusejit/IR/Graph.h"

#include <bitset>
#include <deque>

// A group as formulas for single elements, over loop variables. Views have become index
// arithmetic, and equal formulas are one term. The variables that a term depends on tell which
// loops it belongs in.

namespace fusejit::kernel {

/// The id of a loop variable.
using Var = int;
inline constexpr size_t maxVars = 512;
using VarSet = std::bitset<maxVars>;

inline Variable variableOf(Var var) { return {Variable::Kind::Loop, var}; }
inline bool isSubset(const VarSet &a, const VarSet &b) { return (a & ~b).none(); }
VarSet setOf(std::span<const Var> vars);

struct Term {
  enum class Kind : uint8_t {
    Constant,
    /// `index`. Like Load, its operands are the terms that `index` gathers: gN is term N.
    Position,
    /// A Position that tiles read from a table, so that its loops need not be simple.
    RowOffset,
    /// Whether `index` is negative: the test for which piece of a concatenation to read.
    Seam,
    /// The element `index` of `buffer`.
    Load,
    Apply,
    /// `op` over its operand, for all values of `bound`.
    Reduce,
    /// `op` over its operand, for the values of bound[0] up to the current one.
    Scan,
    /// The sum over `bound` of its two operands' product. Only the second depends on `columns`.
    /// If there is a third, it is a RowOffset to add to the index of the first, a Load.
    Contract,
  };
  Kind kind;
  DType dtype;
  ScalarOp op = ScalarOp::Copy;
  std::vector<const Term *> operands;
  Scalar value;
  Index index;
  int buffer = -1;
  std::vector<Var> bound;
  Var columns = -1;
  /// For a Contract whose second operand loads packed weights, their panel width.
  int panel = 0;

  /// The position in the group of a node that it came from.
  int site = 0;
  /// Operands have lower ids than their users.
  int id = 0;
  VarSet free;

  bool hasLoops() const { return kind >= Kind::Reduce; }
};

/// The terms that `roots` depend on, themselves included, by rising id.
std::vector<const Term *> reachableFrom(std::span<const Term *const> roots);

/// Writes `term` to a buffer for all values of `domain`, which lists the outermost first.
struct Write {
  const Term *term;
  Address to;
  std::vector<Var> domain;
};

struct Formulas {
  std::deque<Term> terms;
  /// For each variable. The first ids are the kernel's own.
  Indices extents;
  /// Together they cover each element of each output once.
  std::vector<Write> writes;
};

/// Loops are split where that cancels a division or separates the pieces of a concatenation, and
/// merged where everything walks them as one.
Formulas lowerGroup(const Graph &group);

} // namespace fusejit::kernel
