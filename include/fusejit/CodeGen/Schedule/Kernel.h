#pragma once

#include "fusejit/IR/Index.h"
#include "fusejit/IR/ScalarOp.h"

#include <array>
#include <variant>

// The kernel IR: loops over explicit vectors. Schedules build it, and one emitter translates it.
// Addresses and loop bounds are index expressions over symbols and loop variables.

namespace fusejit::kernel {

/// An SSA value. Where operands have different widths, those of one lane are broadcast.
struct Reg {
  int id = -1;
  DType dtype = DType::Float32;
  int lanes = 1;
};

/// An element of one of the kernel's buffers.
struct Address {
  int buffer;
  Index offset;
};

/// How many leading lanes take part. Nothing means all of them.
using Active = std::optional<Index>;

struct Statement;
using Body = std::vector<Statement>;

struct Constant {
  Reg result;
  Scalar value;
};
/// Lane l is base + l * step.
struct Ramp {
  Reg result;
  Index base, step;
};
/// True in the first `count` lanes.
struct Mask {
  Reg result;
  Index count;
};
/// Never fails: a Fail statement comes before any integer division.
struct Compute {
  Reg result;
  ScalarOp op;
  std::vector<Reg> operands;
};
/// For AVX-512 alone: the element of `table` that the low five bits of each lane's `index` name.
struct Lookup {
  Reg result;
  std::array<float, 32> table;
  Reg index;
};
/// Combines the lanes of `value` pairwise until as many remain as `result` has.
struct Fold {
  Reg result;
  ScalarOp op;
  Reg value;
};
/// Lane l is `stride * l` elements after `from`. Inactive lanes are zero, and touch no memory.
struct Load {
  Reg result;
  Address from;
  Index stride;
  Active active;
};
struct Gather {
  Reg result;
  int buffer;
  Reg offsets;
  Active active;
};
struct Store {
  Reg value;
  Address to;
  Index stride;
  Active active;
};
/// Copies a square of `size` by `size` elements, so that its columns become rows. It reads only
/// the first `rows` and `columns`, at least one of each, but writes the whole square.
struct Transpose {
  Address from, to;
  Index fromStride, toStride;
  int size;
  Index rows, columns;
};
/// Gives a variable a value, until the next statement that does.
struct Let {
  Variable variable;
  std::variant<Index, Reg> value;
};
/// Ends the kernel if any lane of `condition` is true, and reports the first such lane of `index`.
struct Fail {
  Reg condition;
  /// The position of the failing node in its group.
  int site;
  Reg index, size;
};
/// A value that one iteration hands to the next.
struct Carried {
  Reg initial, current, next, result;
};
struct Loop {
  Variable variable;
  Index begin, end, step;
  std::vector<Carried> carried;
  Body body;
};
struct IfZero {
  Index condition;
  Body body;
};
/// c = a @ b for one register tile. The rows of b and of c are `columns` contiguous elements.
struct TileMultiply {
  Address a, b, c;
  Index aRowStride, aDepthStride, bDepthStride, cRowStride;
  /// At most mostRows, and possibly zero.
  Index rows;
  int mostRows;
  int columns;
  Index depth;
  /// Unless this is zero, the product is added to c.
  Index accumulate;
  /// What to fetch meanwhile, and the elements of b's dtype by which that advances with each step
  /// of the depth.
  Address prefetch;
  Index prefetchStep;
  /// In place of aRowStride: int64 offsets from `a`, one for each row.
  std::optional<Address> rowOffsets;
  /// The depth is this many runs of `depth` elements, such as the lines of a convolution's window.
  Index runs = 1;
  Index aRunStride, bRunStride;
  /// A power of two: how many separate sums of each element take turns along the depth.
  int chains = 1;
};

struct Statement : std::variant<Constant, Ramp, Mask, Compute, Lookup, Fold, Load, Gather, Store,
                                Transpose, Let, Fail, Loop, IfZero, TileMultiply> {
  using variant::variant;
};

struct Buffer {
  DType dtype;
  /// For scratch memory, its distance in bytes from the start.
  std::optional<Index> scratchOffset;
};

/// Up to this stride, a load or a store is whole vectors and a shuffle, not a gather or a scatter.
inline constexpr int64_t widestShuffledStride = 4;

/// The range of work items that one call covers.
inline constexpr Variable beginItem{Variable::Kind::Loop, 0};
inline constexpr Variable endItem{Variable::Kind::Loop, 1};

struct Kernel {
  /// The group's inputs, its outputs, and then scratch memory.
  std::vector<Buffer> buffers;
  Body body;
  /// Items are independent, so that threads can share them in any way.
  Index items;
  Index scratchBytes;
  /// Roughly the number of operations on single elements.
  Index work;
};

std::string print(const Kernel &kernel);

} // namespace fusejit::kernel
