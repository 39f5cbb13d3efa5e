// A fused producer is computed afresh for each distinct way in which it is read. Slices that tile
// it cost nothing extra; overlapping ones and broadcasts do.

#include "Dataflow.h"

#include <algorithm>

namespace fusejit {
namespace {

/// A store and a load, in the units of ScalarOpInfo::cost.
constexpr double roundTripCost = 6;
constexpr double gatherCost = 8;
/// What one more kernel costs, per element of a vector.
constexpr double launchCost = 1024;
/// These keep the size of the code linear in that of the group.
constexpr size_t mostCopiesOfStep = 16;
constexpr size_t mostCopies = 768;
constexpr size_t mostGrowth = 1000;

/// One copy of a step in the generated code.
struct Copy {
  /// Equal for copies that are read at the same coordinates, and so are one.
  size_t identity;
  double evaluations;
  /// By how much the divisions on the way here may have multiplied its index expressions.
  size_t growth = 1;
};

size_t mix(size_t seed, const Indices &indices) {
  for (const Index &index : indices)
    seed = seed * 0x9E3779B97F4A7C15 + index.hash() + 1;
  return seed;
}

void add(std::vector<Copy> &copies, Copy copy) {
  if (!std::ranges::contains(copies, copy.identity, &Copy::identity))
    copies.push_back(copy);
}

/// The sizes of a read without the trailing ones that it ignores: it is hoisted out of those loops.
std::span<const Index> varyingSizes(const Read &read) {
  std::span<const Index> sizes = read.sizes;
  auto isRead = [&](size_t dim) {
    Variable coordinate{Variable::Kind::Coordinate, static_cast<int>(dim)};
    return std::ranges::any_of(read.map, [&](const Index &at) { return at.uses(coordinate); });
  };
  while (!sizes.empty() && !isRead(sizes.size() - 1))
    sizes = sizes.first(sizes.size() - 1);
  return sizes;
}

size_t growthOf(const Read &read) {
  size_t growth = 1;
  for (const Index &at : read.map)
    if (!std::ranges::all_of(at.variables(),
                             [&](Variable v) { return v.isSymbol() || at.coefficient(v); }))
      growth += at.complexity();
  return growth;
}

bool mayRaise(const Node &node) {
  auto op = mapOpOf(node);
  return op && canFail(*op, node.output()->dtype()) &&
         (op == ScalarOp::CheckIndex || !scalarOf(node.input(1)));
}

double costOf(const Step &step) {
  auto op = mapOpOf(*step.node);
  // A copy is there to put elements in the order that its readers want.
  if (op == ScalarOp::Copy || step.primitive == Primitive::Gather)
    return gatherCost;
  return op ? info(*op).cost : 0;
}

} // namespace

bool recomputesLittle(const std::vector<Step> &steps, Members members, const PassContext &context) {
  auto count = [&](std::span<const Index> sizes) {
    double elements = 1;
    for (const Index &size : sizes)
      elements *= static_cast<double>(std::max<int64_t>(1, context.assumptions.hint(size)));
    return elements;
  };
  auto whole = [&](const Indices &sizes) { return Copy{product(sizes).hash(), count(sizes)}; };
  std::vector<std::vector<Copy>> copies(members.size());
  size_t totalCopies = 0;
  double wasted = 0;
  double largestRepeated = 0;
  bool fixedSizes = true;
  for (size_t position = members.size(); position-- > 0;) {
    const Step &step = steps[members[position]];
    const Indices &sizes = step.node->output()->sizes();
    std::vector<Copy> &own = copies[position];
    if (escapes(step, members))
      add(own, whole(sizes));
    totalCopies += own.size();
    if (own.size() > mostCopiesOfStep || totalCopies > mostCopies)
      return false;
    fixedSizes &= std::ranges::all_of(sizes, &Index::isConstant);
    double repeats = -count(sizes);
    for (const Copy &copy : own)
      repeats += copy.evaluations;
    // PyTorch reports a bad index or divisor even in an element that nothing reads.
    if (repeats < -0.5 && mayRaise(*step.node))
      return false;
    if (repeats > 0 && costOf(step) > 0) {
      wasted += repeats * costOf(step);
      largestRepeated = std::max(largestRepeated, count(sizes));
    }
    bool hasOwnLoops = step.primitive == Primitive::Reduce || step.primitive == Primitive::Scan ||
                       step.primitive == Primitive::Matmul;
    for (size_t operand = 0; operand < step.reads.size(); ++operand) {
      const Read &read = step.reads[operand];
      auto producer = positionIn(members, read.producer);
      if (!producer)
        continue;
      for (Copy copy : hasOwnLoops ? std::vector{whole(read.sizes)} : own) {
        copy.evaluations *= count(varyingSizes(read)) / count(hasOwnLoops ? read.sizes : sizes);
        if (step.primitive == Primitive::Concat)
          copy.identity = mix(copy.identity + operand, sizes);
        if (!read.inOrder)
          copy.identity = mix(mix(copy.identity, read.map), read.sizes);
        copy.growth *= growthOf(read);
        if (copy.growth > mostGrowth)
          return false;
        add(copies[*producer], copy);
      }
    }
  }
  return wasted <= roundTripCost * largestRepeated + (fixedSizes ? launchCost : 0);
}

} // namespace fusejit
