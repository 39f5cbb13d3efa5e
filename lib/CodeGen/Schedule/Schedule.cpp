#include "fusejit/CodeGen/Schedule/Schedule.h"

#include "Box.h"

namespace fusejit::kernel {
namespace {

constexpr int64_t scratchAlignment = 64;

class Scheduler {
public:
  Scheduler(const Graph &group, const Target &target, const Assumptions &assumptions)
      : formulas(lowerGroup(group)), context{formulas, target, assumptions},
        counters{0, static_cast<int>(formulas.extents.size())} {
    for (const auto *values : {&group.inputs(), &group.outputs()})
      for (const Value *value : *values)
        kernel.buffers.push_back({value->dtype()});
  }

  Kernel run() {
    for (Nest &nest : formNests(context)) {
      vectorize(nest, context);
      chooseNeighbours(nest, context);
      chooseBlocks(nest, context);
      placeScratch(nest);
      writeNest(nest);
      for (const Pass &pass : nest.passes)
        kernel.work = kernel.work + workOf(pass);
    }
    return std::move(kernel);
  }

private:
  Index workOf(const Pass &pass) const {
    Index work = pass.cost;
    for (const auto *vars : {&pass.kept, &pass.reduced})
      for (Var var : *vars)
        work = work * context.extent(var);
    return work;
  }

  /// Nests run one after another, so each starts at the beginning of the scratch memory.
  void placeScratch(Nest &nest) {
    Index used = 0;
    for (Scratch &stored : nest.scratch) {
      Indices sizes;
      for (Var var : stored.layout)
        sizes.push_back(nest.axisOf(var) ? nest.axisOf(var)->capacity : context.extent(var));
      DType dtype = stored.term->dtype;
      if (!sizes.empty()) {
        // Rows start on whole vectors, unless that would be mostly padding.
        int lanes = context.target.lanes(DType::Float32);
        bool isShort = sizes.back().isConstant() && sizes.back().constant() < lanes;
        int unit = stored.padding > 1 ? stored.padding : isShort ? 1 : lanes;
        sizes.back() = ceilDiv(sizes.back(), unit) * unit;
      }
      if (stored.rowPadding > 1) {
        Index &rows = sizes[sizes.size() - 2];
        rows = ceilDiv(rows, stored.rowPadding) * stored.rowPadding;
      }
      stored.strides = contiguousStrides(sizes);
      stored.buffer = static_cast<int>(kernel.buffers.size());
      kernel.buffers.push_back({dtype, used});
      used = used + ceilDiv(product(sizes) * byteSize(dtype), scratchAlignment) * scratchAlignment;
    }
    kernel.scratchBytes = max(kernel.scratchBytes, used);
  }

  void writeNest(const Nest &nest) {
    Writer writer(kernel.body, counters, context.target);
    Indices counts;
    for (const Axis &axis : nest.axes)
      counts.push_back(ceilDiv(context.extent(axis.var), axis.block));
    Index first = writer.let(max(Index(beginItem) - kernel.items, 0));
    Loop items{writer.newVariable(), first, min(Index(endItem) - kernel.items, product(counts)), 1};
    kernel.items = kernel.items + product(counts);

    Writer inItem = writer.into(items.body);
    Index item(items.variable);
    Box box{nest, context};
    Index rest = item;
    for (size_t i = nest.axes.size(); i-- > 0;) {
      const auto &[var, blockSize, capacity] = nest.axes[i];
      const Index &extent = context.extent(var);
      Index count = inItem.let(counts[i]);
      Index block = inItem.let(blockSize);
      Index begin = count == 1 ? 0 : inItem.let(i == 0 ? rest : mod(rest, count)) * block;
      rest = i == 0 ? rest : inItem.let(floorDiv(rest, count));
      box.outer[var] = {begin,
                        exactDiv(extent, block) ? block : inItem.let(min(block, extent - begin))};
    }
    for (size_t pass = 0; pass < nest.passes.size(); ++pass) {
      // A pass that ignores the fastest axes keeps its results for as long as only those move.
      VarSet domain = nest.passes[pass].domain();
      Index period = 1;
      for (size_t i = 0; i < nest.axes.size(); ++i)
        period = domain[nest.axes[i].var] && counts[i] != 1 ? 1 : period * counts[i];
      IfZero stale{min(item - first, mod(item, period))};
      auto write = nest.passes[pass].contraction() ? writeContraction
                   : nest.passes[pass].transposes  ? writeTransposition
                                                   : writeSweep;
      write(box, pass, period == 1 ? inItem : inItem.into(stale.body));
      if (period != 1)
        inItem.add(std::move(stale));
    }
    writer.add(std::move(items));
  }

  Formulas formulas;
  ScheduleContext context;
  Writer::Counters counters;
  Kernel kernel;
};

} // namespace

Kernel schedule(const Graph &group, const Target &target, const Assumptions &assumptions) {
  return Scheduler(group, target, assumptions).run();
}

} // namespace fusejit::kernel
