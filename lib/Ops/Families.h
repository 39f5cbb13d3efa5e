#pragma once

#include "fusejit/Ops/Arithmetic.h"
#include "fusejit/Ops/Registry.h"
#include "fusejit/Ops/Views.h"
#include "fusejit/Support/Check.h"

// What the families of ops share. Builtin.cpp lists them.

namespace fusejit {

using MaybeExpr = std::optional<Expr>;
using MaybeDType = std::optional<DType>;

/// What every factory takes by keyword.
inline constexpr std::string_view factoryOptions =
    "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None";

/// Builds another op, for a definition that is composed of them.
inline Abstract applyOp(Builder &builder, std::string_view kind,
                        const std::vector<Abstract> &arguments) {
  return OpRegistry::builtin().resolve(kind, arguments, {}).run(builder);
}
/// The same, for an op that gives one tensor.
inline Expr applyTensorOp(std::string_view kind, Expr first, std::vector<Abstract> rest = {}) {
  rest.insert(rest.begin(), first);
  return applyOp(*first.builder, kind, rest).get<TensorObject>().read();
}
inline Abstract tupleOf(std::vector<Abstract> items) {
  return Abstract::container(Type::Kind::Tuple, std::move(items));
}
/// For what is random or updates statistics while a model trains.
inline void requireInference(bool trains) {
  if (trains)
    fail("the model was saved in training mode; call eval() before saving it");
}
/// Python's == on numbers, strings and sequences of them.
bool areEqual(Builder &builder, const Abstract &a, const Abstract &b);
/// Python's int() of a float.
Index truncate(double value);

/// torch.mul.
Expr multiply(Expr a, Expr b);
/// Limits `self`, with promotion. A NaN in any operand wins.
Expr clamp(Expr self, MaybeExpr low, MaybeExpr high);
/// torch.stack.
Expr stack(std::vector<Expr> tensors, int64_t dim);
std::vector<size_t> allDims(Expr self);
/// The same as wrapDim, but an Error for a zero-dimensional tensor.
size_t existingDim(Expr self, int64_t dim);

/// Where a Python slice starts, and how many items it has.
struct SliceRange {
  Index start, length;
};
SliceRange resolveSlice(Assumptions &assumptions, const Index &size,
                        const std::optional<Index> &start, const std::optional<Index> &end,
                        int64_t step);
/// What a Python slice of a list or a string picks, with a step of either sign.
std::vector<int64_t> slicePositions(int64_t size, std::optional<int64_t> start,
                                    std::optional<int64_t> end, int64_t step);
/// Turns a possibly negative subscript into a position, or raises if it is out of range.
Index wrapSubscript(Assumptions &assumptions, const Index &subscript, const Index &size);
/// Python's // for a divisor of either sign.
Index floorDivide(Assumptions &assumptions, const Index &a, const Index &b);

} // namespace fusejit
