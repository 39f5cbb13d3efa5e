#include "Nest.h"

#include <algorithm>
#include <ranges>

namespace fusejit::kernel {
namespace {

/// About a microsecond of work.
constexpr int64_t instructionsPerBox = 4096;
/// The elements of a box whose passes meet in scratch memory: a few such buffers fit in L1.
constexpr int64_t elementsInScratch = 2048;
/// The rows that share one read of a panel of weights.
constexpr int64_t rowsPerPanel = 192;

class Blocker {
public:
  Blocker(Nest &nest, const ScheduleContext &context) : nest(nest), context(context) {}

  void run() {
    auto product = std::ranges::find_if(nest.passes, &Pass::contraction);
    if (product == nest.passes.end())
      blockSweeps();
    else
      blockTiles(*product);
  }

private:
  Axis *axisOf(std::optional<Var> var) {
    auto found = std::ranges::find(nest.axes, var, &Axis::var);
    return found == nest.axes.end() ? nullptr : &*found;
  }

  /// The elements of the pass's inner loops.
  int64_t rowLength(std::span<const Var> vars) const {
    int64_t elements = 1;
    for (Var var : vars)
      elements *= nest.axisOf(var) ? 1 : context.hint(var);
    return elements;
  }

  int64_t longestScratchRow() const {
    int64_t longest = 1;
    for (const Scratch &stored : nest.scratch)
      if (!stored.isPacked)
        longest = std::max(longest, rowLength(stored.layout));
    return longest;
  }

  /// How many of the loop's values a sweep takes at once.
  int neighboursIn(Var var) const {
    for (const Pass &pass : nest.passes)
      if (pass.neighbours && pass.neighbours->var == var)
        return pass.neighbours->count;
    return 1;
  }

  /// About `wanted`, as a multiple of `unit`, and a divisor of the extent if one is near.
  void setBlock(Axis &axis, int64_t wanted, int64_t unit) const {
    int64_t block = std::max(unit, wanted / unit * unit);
    const Index &extent = context.extent(axis.var);
    if (extent.isConstant() && extent.constant() <= block + block / 2)
      block = std::max<int64_t>(1, extent.constant());
    else if (extent.isConstant())
      for (int64_t smaller = block; smaller > block / 2; smaller -= unit)
        if (extent.constant() % smaller == 0) {
          block = smaller;
          break;
        }
    axis.block = axis.capacity = block;
  }

  void blockSweeps() {
    int64_t rowCost = 1;
    const Pass *costliest = nest.passes.data();
    auto costOf = [&](const Pass &pass) {
      return pass.cost * rowLength(pass.kept) * rowLength(pass.reduced);
    };
    for (const Pass &pass : nest.passes) {
      rowCost += costOf(pass);
      costliest = costOf(pass) >= costOf(*costliest) ? &pass : costliest;
    }
    int64_t lanes = costliest->lanes;
    int64_t rows = instructionsPerBox * lanes / rowCost;
    if (std::ranges::any_of(nest.scratch, [&](const Scratch &stored) {
          return std::ranges::all_of(nest.axes,
                                     [&](const Axis &a) { return stored.term->free[a.var]; });
        }))
      rows = std::min(rows, elementsInScratch / longestScratchRow());
    // A row that is short today may be long tomorrow.
    for (const Pass &pass : nest.passes)
      for (Var var : pass.reduced)
        if (!context.extent(var).isConstant() && !axisOf(costliest->vector))
          rows = std::min(rows, lanes);
    auto square = std::ranges::find_if(nest.passes, &Pass::transposes);
    if (square != nest.passes.end()) {
      // Whole squares, and enough of them each way to use all of every cache line.
      for (Var var : std::span(square->kept).last(2))
        if (Axis *axis = axisOf(var))
          setBlock(*axis, 64, square->lanes);
      return;
    }
    Axis *vector = axisOf(costliest->vector);
    const auto &neighbours = costliest->neighbours;
    // Windows share loads only within a box.
    rows *= neighbours ? neighbours->count : 1;
    if (vector) {
      // A gather uses each cache line again in the next rows, so its boxes are more nearly square.
      bool gathers = costliest->cost >= 3 * lanes && nest.axes.size() > 1;
      int64_t longest = neighbours ? (neighbours->hasVectorOutside ? 4 * lanes : rows)
                        : gathers  ? 16 * lanes
                                   : rows;
      setBlock(*vector, std::min(rows, longest), lanes * costliest->unroll);
      rows /= std::min(vector->capacity, context.hint(vector->var));
    }
    for (Axis &axis : nest.axes | std::views::reverse)
      if (&axis != vector && (rows > 1 || neighboursIn(axis.var) > 1)) {
        setBlock(axis, rows, neighboursIn(axis.var));
        rows /= axis.capacity;
      }
  }

  void blockTiles(const Pass &pass) {
    const Term &contraction = *pass.contraction();
    int panel = context.panelWidth(contraction);
    int64_t tileRows = context.target.tileRows(contraction.dtype, panel);
    Axis *columns = axisOf(contraction.columns);
    if (columns)
      columns->block = columns->capacity = panel;
    // Panels vary fastest, so that a block of rows stays in the cache for all of them.
    auto rowVar = rowsOf(contraction, pass.kept);
    for (auto last : {rowVar, std::optional(contraction.columns)})
      std::ranges::stable_partition(nest.axes, [&](const Axis &axis) { return axis.var != last; });
    Axis *rows = axisOf(rowVar);
    if (!rows)
      return;
    int64_t rightBytes = context.hint(contraction.columns) * byteSize(contraction.dtype);
    for (Var var : contraction.bound)
      rightBytes *= context.hint(var);
    // Weights that stay in the second-level cache need fewer rows, whose scratch then stays in the
    // first.
    bool streams = columns && (pass.packed || rightBytes > context.target.cacheBytes / 4);
    int64_t wanted = columns ? rowsPerPanel : 2 * elementsInScratch / longestScratchRow();
    // 24 rows are whole tiles at the common panel widths.
    int64_t capacity = std::clamp<int64_t>(wanted / 24 * 24, 24, streams ? rowsPerPanel : 48);
    // Equal blocks, so that none is too short to pay for reading the right-hand side.
    const Index &extent = context.extent(rows->var);
    Index each = ceilDiv(extent, max(ceilDiv(extent, capacity), 1));
    int64_t unit = neighboursIn(rows->var) > 1 ? neighboursIn(rows->var) : tileRows;
    rows->block = max(ceilDiv(each, unit), 1) * unit;
    if (extent.isConstant())
      rows->block = min(rows->block, max(extent, 1));
    rows->capacity = rows->block.isConstant() ? rows->block.constant() : capacity + unit;
  }

  Nest &nest;
  const ScheduleContext &context;
};

} // namespace

void chooseBlocks(Nest &nest, const ScheduleContext &context) { Blocker(nest, context).run(); }

} // namespace fusejit::kernel
