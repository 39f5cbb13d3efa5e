#pragma once

#include "fusejit/Ops/Builder.h"

namespace fusejit {

/// A tensor as the program sees it: an object with PyTorch's strides, whose memory it may share
/// with others. Copies refer to the same object.
///
/// Writing gives the memory a new pure value, from which each view is derived again when it is
/// next read. So mutation leaves no trace in the graph, and fuses like anything else.
class TensorObject {
public:
  enum class Origin : uint8_t { Computed, Argument, Weight, Literal };

  struct Memory {
    Expr contents;
    Origin origin;
    /// For an argument, its number among the arguments' objects.
    size_t argument;
    /// For computed memory, the dimensions of `contents` from the widest stride to the narrowest.
    std::vector<size_t> order;
    int writes = 0;
  };

  explicit TensorObject(Expr contents, Origin origin = Origin::Computed, size_t argument = 0);

  Expr read() const;
  /// Takes values of the object's own dtype and sizes. Throws NeedsRuntime if the memory outlives
  /// the region, or is much larger than what is written.
  void write(Expr values) const;

  /// Makes this new object share the memory of `base`, if views alone lead from that to its
  /// contents and strides can express them. PyTorch copies in just the other cases.
  void tryViewOf(const TensorObject &base) const;
  /// Lays this new object's memory out with its dimensions in `order`.
  void layOut(const std::vector<size_t> &order) const;
  /// Takes the sizes and strides of `view`, as `t_` does. Throws NeedsRuntime for an argument.
  void become(const TensorObject &view) const;

  /// All of the memory that this lies in.
  TensorObject whole() const;
  const Memory &memory() const { return *state->memory; }
  const Indices &sizes() const;
  /// Where the elements lie in the memory.
  const StridedLayout &layout() const { return state->layout; }

  bool isDense(const std::vector<size_t> &order) const;
  /// Whether it was made from another object.
  bool isView() const { return state->isView; }
  /// Equal for copies of one object.
  const void *identity() const { return state.get(); }

private:
  struct State {
    std::shared_ptr<Memory> memory;
    std::vector<ViewStep> steps;
    StridedLayout layout;
    bool isView = false;
    /// The steps, applied to the memory as it was after `writesSeen` writes.
    Expr contents;
    int writesSeen = 0;
  };
  std::shared_ptr<State> state;
};

} // namespace fusejit
