// The loops around a contraction's register tiles: panels of columns, blocks of the depth, and
// then tiles of rows, which all read one block of the right-hand side while it is in L1.

#include "Box.h"

#include <bit>

namespace fusejit::kernel {
namespace {

/// Blocks also bound the length of each running sum, and so its rounding error.
constexpr int64_t depthPerBlock = 512;
/// Up to this depth, one tile takes all the runs of a window.
constexpr int64_t longestRuns = 640;
constexpr int64_t cacheLineBytes = 64;

class Contraction {
public:
  Contraction(const Box &box, size_t position)
      : box(box), pass(box.nest.passes[position]), term(*pass.contraction()),
        rows(rowsOf(term, pass.kept)), panel(box.context.panelWidth(term)),
        tileRows(box.context.target.tileRows(term.dtype, panel)),
        c(pass.direct ? pass.direct->to : box.addressOf(*box.nest.scratchOf(&term))) {
    // Equal tiles: a last one of a row or two cannot hide the latency of its few sums.
    if (Index count = rows ? box.rangeOf(*rows).length : 1; count.isConstant() && count != 0)
      tileRows = static_cast<int>(ceilDiv(count, ceilDiv(count, tileRows)).constant());
    outerDepth.assign(term.bound.begin(), term.bound.end() - 1);
    if (!outerDepth.empty() &&
        provablyNonNegative(longestRuns - box.context.extent(outerDepth.back()) *
                                              box.context.extent(term.bound.back()))) {
      runs = outerDepth.back();
      outerDepth.pop_back();
    }
    const Term *left = term.operands[0];
    const Term *right = term.operands[1];
    const Scratch *stored = box.nest.storedBefore(left, position);
    if (term.operands.size() > 2)
      a = {left->buffer, left->index + (pass.rowOffsets ? 0 : term.operands[2]->index)};
    else
      a = stored ? box.addressOf(*stored) : Address{left->buffer, left->index};
    b = pass.packed ? box.addressOf(box.nest.scratch[*pass.packed])
                    : Address{right->buffer, right->index};
  }

  void write(const Writer &writer) const {
    std::vector<Var> vars = pass.kept;
    std::erase(vars, rows);
    vars.append_range(outerDepth);
    box.writeLoops(
        writer, vars, [&](Var var) { return var == term.columns ? panel : 1; },
        [&](const Writer &inside) { writePanel(inside); });
  }

private:
  static Index stepOf(const Address &address, std::optional<Var> var) {
    return var ? *address.offset.coefficient(variableOf(*var)) : 0;
  }

  /// A tile with few sums would wait for each multiply-add. Only a product that is one tile high
  /// splits them, so that equal rows give equal bits.
  int chains() const {
    constexpr int sumsInFlight = 8;
    if (rows && box.context.extent(*rows) != tileRows)
      return 1;
    int sums = tileRows * panel / box.context.target.lanes(term.dtype);
    return static_cast<int>(std::bit_floor<unsigned>(std::max(1, sumsInFlight / sums)));
  }

  Index stepWithinLine(const Index &step, const Writer &writer) const {
    return writer.let(min(step, cacheLineBytes / byteSize(term.dtype)));
  }

  /// Packed weights are read in order. Between them, the tiles fetch the block that comes next.
  void prefetchWeights(TileMultiply &tile, const Range &range, Variable row,
                       const Writer &writer) const {
    tile.prefetchStep =
        stepWithinLine(ceilDiv(panel, max(ceilDiv(range.length, tileRows), 1)), writer);
    Index done = floorDiv(Index(row) - range.begin, tileRows);
    tile.prefetch.offset = b.offset + tile.depth * tile.runs * (done * tile.prefetchStep + panel);
  }

  /// Memory is idle while tiles run, so those of a box's last contraction fetch the rows that the
  /// next box will write, each an equal part.
  void prefetchOutput(TileMultiply &tile, const Range &range, Variable row,
                      const Writer &writer) const {
    const Write *last = pass.direct;
    for (const Pass &later :
         std::span(box.nest.passes).subspan(&pass - box.nest.passes.data() + 1)) {
      if (later.contraction())
        return;
      last = later.writes.empty() ? last : later.writes.back();
    }
    const Index &columns = box.context.extent(term.columns);
    if (!last || last->term->dtype != term.dtype || setOf(last->domain) != term.free ||
        !columns.isConstant() || !tile.depth.isConstant() ||
        last->to.offset.coefficient(row) != columns)
      return;
    Variable column = variableOf(term.columns);
    Index part = ceilDiv(columns, ceilDiv(columns, panel));
    Index next = last->to.offset.substitute(column, 0).substitute(row, range.end());
    tile.prefetch = {
        last->to.buffer,
        next + (floorDiv(Index(column), panel) * range.length + Index(row) - range.begin) * part};
    tile.prefetchStep =
        stepWithinLine(ceilDiv(part * tileRows, max(tile.depth * tile.runs, 1)), writer);
  }

  void writePanel(const Writer &writer) const {
    Var inner = term.bound.back();
    Index k(variableOf(inner));
    const Index &depth = box.context.extent(inner);
    Index block =
        depth.isConstant() ? ceilDiv(depth, max(ceilDiv(depth, depthPerBlock), 1)) : depthPerBlock;
    // Even a depth of zero takes one block, which clears the result.
    Loop blocks{variableOf(inner), 0, max(depth, 1), max(block, 1)};
    Writer inBlock = writer.into(blocks.body);
    Range range = rows ? box.rangeOf(*rows) : Range{0, 1};
    Variable row = rows ? variableOf(*rows) : writer.newVariable();
    TileMultiply tile{.a = a,
                      .b = b,
                      .c = c,
                      .aRowStride = stepOf(a, rows),
                      .aDepthStride = stepOf(a, inner),
                      .bDepthStride = stepOf(b, inner),
                      .cRowStride = stepOf(c, rows),
                      .rows = tileRows,
                      .mostRows = tileRows,
                      .columns = panel,
                      .depth = exactDiv(depth, block) ? block : inBlock.let(min(block, depth - k)),
                      .accumulate = k,
                      .prefetch = b,
                      .runs = runs ? box.context.extent(*runs) : 1,
                      .aRunStride = stepOf(a, runs),
                      .bRunStride = stepOf(b, runs),
                      .chains = chains()};
    if (runs)
      inBlock.add(Let{variableOf(*runs), Index(0)});
    if (pass.rowOffsets)
      tile.rowOffsets = box.addressOf(box.nest.scratch[*pass.rowOffsets]);
    Index wholeDepth = depth * tile.runs;
    for (Var var : outerDepth) {
      tile.accumulate = tile.accumulate + Index(variableOf(var));
      wholeDepth = wholeDepth * box.context.extent(var);
    }
    // Small weights stay in the cache, where fetching them again only takes bandwidth.
    Index bytes = wholeDepth * box.context.extent(term.columns) * byteSize(term.dtype);
    if (term.panel && !pass.packed && bytes.constant() > box.context.target.cacheBytes / 4)
      prefetchWeights(tile, range, row, inBlock);
    else if (rows && outerDepth.empty() && block == depth)
      prefetchOutput(tile, range, row, inBlock);
    writeTiles(tile, range, row, inBlock);
    writer.add(std::move(blocks));
  }

  void writeTiles(TileMultiply tile, const Range &range, Variable row, const Writer &writer) const {
    // Of a known number of rows, the last few tiles each take one less.
    Index whole = range.length.isConstant()
                      ? range.length - ceilDiv(range.length, tileRows) * (tileRows - 1)
                      : floorDiv(range.length, tileRows);
    Index split = range.begin + whole * tileRows;
    if (whole != 0)
      writer.add(Loop{row, range.begin, split, tileRows, {}, {tile}});
    tile.mostRows = tileRows - 1;
    tile.rows = range.length.isConstant() ? tile.mostRows : mod(range.length, tileRows);
    if (split != range.end() && tile.rows != 0)
      writer.add(Loop{row, split, range.end(), tile.mostRows, {}, {tile}});
  }

  const Box &box;
  const Pass &pass;
  const Term &term;
  std::optional<Var> rows;
  /// The depth's loops but the innermost: the one that a tile takes as its runs, and the rest.
  std::optional<Var> runs;
  std::vector<Var> outerDepth;
  int panel, tileRows;
  Address a, b, c;
};

} // namespace

void writeContraction(const Box &box, size_t pass, const Writer &writer) {
  Contraction(box, pass).write(writer);
}

} // namespace fusejit::kernel
