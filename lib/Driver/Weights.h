#pragma once

#include "fusejit/Runtime/Plan.h"
#include "fusejit/Transforms/Specialize.h"

namespace fusejit {

/// Gives back to the system the memory of weights that only their packed copies are read for. It
/// keeps their addresses, and unpacks them again for whoever needs them.
///
/// So whatever reads a constant's elements must first keep() it, or else hold a Loan. Everything
/// here needs the engine's compileMutex.
class Weights {
public:
  /// Makes the constants of a region readable for as long as it lives.
  class Loan {
  public:
    Loan(Weights &weights, const Region &region);
    Loan(const Loan &) = delete;
    ~Loan() { weights.release(); }

  private:
    Weights &weights;
  };

  /// Makes the tensors in `datum` readable for good.
  void keep(const Datum &datum);
  /// Keeps what a new plan reads and returns, and notes what it has packed.
  void adopt(const Plan &plan, const Pattern &result);

private:
  using Span = std::pair<char *, char *>;
  /// A run of a weight's memory, every element of which a packed copy holds.
  struct Packed {
    char *end;
    std::shared_ptr<const FoldedGroup> group;
    bool isResident = true;
    bool isKept = false;
  };

  void keep(const Span &span);
  void keepReadBy(const Plan &plan);
  void notePacked(const std::shared_ptr<const FoldedGroup> &group);
  /// Makes a span readable, and gives the runs that overlap it.
  std::vector<Packed *> restore(const Span &span);
  void release();

  /// By their starts. They do not overlap.
  std::map<char *, Packed> packed;
  /// The starts of those that are resident but not kept.
  std::vector<char *> borrowed;
  std::set<const void *> onLoan;
  std::set<Span> kept;
  /// For each packing kernel, the first element that it copies and how many, if it leaves no gap.
  std::map<std::shared_ptr<const CompiledKernel>, std::pair<int64_t, int64_t>> coverage;
};

} // namespace fusejit
