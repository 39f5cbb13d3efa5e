#pragma once

#include "fusejit/IR/Graph.h"
#include "fusejit/IR/ScalarOp.h"

// The pure tensor nodes that every op decomposes into. In their index expressions, d0, d1, ... are
// the coordinates of the result.

namespace fusejit {

enum class Primitive : uint8_t {
  /// fj::add(a, b) and so on, one for each ScalarOp. Operands align at their last dimension, and a
  /// size that is the constant 1 broadcasts.
  Map,
  /// fj::index[value=(e)]() is an int64 tensor whose elements are e, or a bool one that says where
  /// e is not zero.
  Index,
  /// fj::view[map=(...)](x) reads x at the coordinates that `map` gives.
  View,
  /// fj::gather[map=(...)](x, i0, i1, ...) is a view whose map may use g0, g1, ...: the elements of
  /// the int64 operands, which broadcast to the result and are known to be in range.
  Gather,
  /// fj::concat[dim=n](a, b, ...), where no operand has size 0 along `dim`.
  Concat,
  /// fj::reduce[op="add", dims=(...)](x) leaves size 1 in each of the sorted `dims`.
  Reduce,
  /// fj::scan[op="add", dim=n](x) holds each running total, its own element included.
  Scan,
  /// fj::matmul(a, b) multiplies [..., M, K] by [..., K, N], and broadcasts the leading sizes.
  /// With [panel=P], b is stored as [..., ceil(N / P), K, P].
  Matmul,
};

namespace kinds {
inline constexpr const char *constant = "prim::Constant";
inline constexpr const char *fusionGroup = "prim::FusionGroup";
/// A native fj::concat of tensors, and one of tensors that each gain the dimension.
inline constexpr const char *varConcat = "prim::VarConcat";
inline constexpr const char *varStack = "prim::VarStack";
/// A pure step that runs the body of a native op, on tensors of any strides.
inline constexpr const char *native = "prim::Native";
/// Runs its Subgraph for each item along dimension 0 of its first `sequences` inputs, from the last
/// if `reverse`. The other inputs are the first states and then what no step changes. The subgraph
/// gives the next states, and each output holds one state's value after every item.
inline constexpr const char *recurrence = "prim::Recurrence";
} // namespace kinds

std::optional<Primitive> primitiveOf(const Node &node);
/// The operation of a Map, or nothing for any other node.
std::optional<ScalarOp> mapOpOf(const Node &node);
/// The combiner of a Reduce or a Scan.
ScalarOp combinerOf(const Node &node);
bool isPrimitive(const Value *value, Primitive primitive);
std::string kindOf(Primitive primitive);
std::string kindOf(ScalarOp op);

/// Whether any of the node's sizes or index expressions has a symbol.
bool usesSymbols(const Node &primitive);
/// The tensor that a chain of views starts from.
Value *baseOf(Value *value);

/// The value of a zero-dimensional tensor constant.
std::optional<Scalar> scalarOf(const Value *value);
/// The tensor of a prim::Constant, or null.
const Tensor *tensorOf(const Value *value);

/// The variables d0, d1, ... with their ranges, and 0 wherever the size is 1.
Indices coordinatesOf(const Indices &sizes);
/// Puts `coordinates` in place of d0, d1, ..., and `gathered` in place of g0, g1, ...
Indices applyMap(const Indices &map, const Indices &coordinates, const Indices &gathered = {});
/// Where a broadcast operand of `sizes` is read for the result's `coordinates`.
Indices broadcastCoordinates(const Indices &coordinates, const Indices &sizes);
/// The sizes that operands broadcast to, or nothing if they disagree.
std::optional<Indices> broadcastSizes(const Indices &a, const Indices &b);

/// A way to address a view's elements in its operand's memory.
struct StridedLayout {
  Index offset;
  Indices strides;
};
/// The layout of a View over an operand with `strides`, unless it needs a division.
std::optional<StridedLayout> stridedLayoutOf(const Node &view, const Indices &strides);
/// The same for a view with those sizes and that map.
std::optional<StridedLayout> stridedLayoutOf(const Indices &sizes, const Indices &map,
                                             const Indices &strides);
/// Whether strides are those of a dense row-major tensor.
bool isContiguous(const Indices &sizes, const Indices &strides);
/// Whether a View keeps every element in its row-major place.
bool isReshape(const Node &view);

/// Raises InternalError unless the node is a well-typed primitive.
void verifyPrimitive(const Node &node);

} // namespace fusejit
