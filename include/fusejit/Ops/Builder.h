#pragma once

#include "fusejit/IR/Assumptions.h"
#include "fusejit/IR/Primitives.h"

// Builds primitives. Shapes are checked here, with errors that are meant for users; dtypes are the
// caller's business.

namespace fusejit {

class Builder;

/// A tensor that is being built.
struct Expr {
  Builder *builder;
  Value *value;
  /// Stands for a Python number, which has the least say in type promotion.
  bool isNumber = false;

  DType dtype() const { return value->dtype(); }
  const Indices &sizes() const { return value->sizes(); }
  const Index &size(size_t dim) const { return sizes()[dim]; }
  size_t rank() const { return value->rank(); }
  Assumptions &assumptions() const;
  /// Such as "float32[2, 3]", with the sizes of the call that is being compiled for.
  std::string describe() const;
};

/// One call of view().
struct ViewStep {
  Indices sizes, map;
};

class Builder {
public:
  /// Nodes go before `position`.
  Builder(Node *position, Assumptions &assumptions)
      : assumptions(assumptions), position(position) {}

  Expr constant(const Tensor &tensor);
  Expr scalar(Scalar value) { return constant(Tensor::scalar(value)); }
  /// An int64 tensor whose elements are an expression of coordinatesOf(sizes).
  Expr index(const Index &value, const Indices &sizes = {});
  /// Adds a primitive as it is, unless its result is known to be empty.
  Expr create(const std::string &kind, std::span<const Expr> operands, DType dtype, Indices sizes,
              std::vector<std::pair<std::string, Attribute>> attributes = {});

  /// Adds a node that is no primitive, as yet without outputs.
  Node *createNode(const std::string &kind, std::span<const Expr> operands);

  /// The views, first to last, by which `to` was made from `from`, if it was.
  std::optional<std::vector<ViewStep>> viewsBetween(const Value *from, const Value *to) const;

  Assumptions &assumptions;
  /// Whether an op may leave to the runtime what would otherwise take a plan for each value of a
  /// symbol.
  bool mayDefer = false;
  /// Whether to record the guards that decide if a result shares its operand's memory. Only a
  /// write can tell.
  bool guardsSharing = true;
  /// Given to each new node.
  std::string place;

private:
  friend Expr view(Expr x, const Indices &sizes, const Indices &indexMap);

  Node *position;
  /// Kept apart from the graph, in which a view may have been folded away.
  std::unordered_map<const Value *, std::pair<const Value *, ViewStep>> views;
};

inline Assumptions &Expr::assumptions() const { return builder->assumptions; }

/// The operands broadcast. The result has their dtype, or bool for a comparison.
Expr map(ScalarOp op, std::vector<Expr> operands);
Expr cast(Expr x, DType dtype);
/// `indexMap` gives the coordinates in `x` for coordinatesOf(sizes).
Expr view(Expr x, const Indices &sizes, const Indices &indexMap);
/// A view that also uses gatheredIndex(n), the elements of `indices[n]`, which must be in range.
Expr gather(Expr x, const Indices &sizes, const Indices &indexMap,
            const std::vector<Expr> &indices);
Index gatheredIndex(size_t position);
Expr concat(const std::vector<Expr> &pieces, size_t dim);
/// Keeps each of `dims`, with size 1.
Expr reduce(ScalarOp combiner, Expr x, std::vector<size_t> dims);
Expr scan(ScalarOp combiner, Expr x, size_t dim);
/// Both operands have at least two dimensions.
Expr matmul(Expr a, Expr b);

/// The expression that gives the elements of an integer tensor, if there is one.
std::optional<Index> indexOf(Expr x);
/// The elements of a constant, or of a small tensor that follows from constants and sizes. For any
/// other it throws NeedsRuntime, and the op is then planned by itself, with those elements shown.
const Tensor &elementsOf(Expr x);
/// The element of a tensor that has just one, likewise.
Scalar loneElementOf(Expr x);
/// The elements of an integer tensor in row-major order, likewise. They stay symbolic, so this is
/// how an op takes a shape, axes or a count that comes as a tensor.
Indices integersOf(Expr x);
/// The int64 vector with those elements.
Expr vectorOf(Builder &builder, const Indices &elements);
/// Spells a small int64 tensor by its elements if they are known without a guard, so that a size
/// which is picked out of a shape is that size's own expression. Otherwise it gives `x`.
Expr foldIntegers(Expr x);

} // namespace fusejit
