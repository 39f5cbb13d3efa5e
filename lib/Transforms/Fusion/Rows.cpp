// A reduction or a matmul divides its tensors into independent rows. Steps fuse around it as long
// as row r of each reads only row r of those before it.

#include "Dataflow.h"

#include <algorithm>

namespace fusejit {
namespace {

/// A row-major tensor as [outer, anything, inner]: a row is one position in outer and inner.
struct Rows {
  Index outer, inner;
  bool operator==(const Rows &) const = default;
};

/// What limits the readers of a value.
enum class Origin : uint8_t {
  /// No reduction, scan or matmul of the group comes before it, so it can be read in any way.
  Free,
  Reduced,
  /// It comes in a matmul's tiles, so its columns must stay as they are.
  Tiled,
  /// It comes in a scan's order, so it can only be mapped.
  Scanned,
};

Rows rowsOf(const Step &step) {
  const Node &node = *step.node;
  std::span<const Index> sizes = node.input(0)->sizes();
  std::span<const Index> result = node.output()->sizes();
  if (step.primitive == Primitive::Matmul)
    return {product(result.first(result.size() - 1)), 1};
  bool scans = step.primitive == Primitive::Scan;
  size_t first = scans ? node.integer("dim") : node.indices("dims").front().constant();
  size_t last = scans ? first : node.indices("dims").back().constant();
  // With kept dimensions among the reduced ones, each element of the result is a row, and
  // an inner count of zero keeps anything from broadcasting it.
  if (!scans && product(result.subspan(first, last - first + 1)) != 1)
    return {product(result), 0};
  return {product(sizes.first(first)), product(sizes.subspan(last + 1))};
}

/// Whether the read leaves alone the dimensions at one end whose sizes multiply to `count`.
bool keepsEnd(const Read &read, const Index &count, bool front) {
  auto significant = [&](const Indices &sizes) {
    std::vector<size_t> dims;
    for (size_t dim = 0; dim < sizes.size(); ++dim)
      if (sizes[dim] != 1)
        dims.insert(front ? dims.end() : dims.begin(), dim);
    return dims;
  };
  std::vector<size_t> from = significant(read.source->sizes());
  std::vector<size_t> to = significant(read.sizes);
  Index covered = 1;
  for (size_t i = 0; covered != count; ++i) {
    if (i >= std::min(from.size(), to.size()) ||
        read.source->sizes()[from[i]] != read.sizes[to[i]] ||
        read.map[from[i]].asVariable() !=
            Variable{Variable::Kind::Coordinate, static_cast<int>(to[i])})
      return false;
    covered = covered * read.sizes[to[i]];
  }
  return true;
}

class RowAnalysis {
public:
  RowAnalysis(const std::vector<Step> &steps, Members members, const PassContext &context)
      : steps(steps), members(members), context(context), origins(members.size()),
        hasSeams(members.size()) {}

  const char *run() {
    for (size_t i = 0; i < members.size(); ++i)
      if (const char *obstacle = visit(i))
        return obstacle;
    if (products.empty())
      return nullptr;
    bool sameColumns = std::ranges::all_of(products, [&](const Step *step) {
      return step->node->output()->sizes().back() == products[0]->node->output()->sizes().back();
    });
    // With whole rows at a time, each block of rows reads all of every right-hand side again.
    bool pays = (!wholeRows && sameColumns) || std::ranges::all_of(products, [&](const Step *step) {
                  return isCheapToReread(*step);
                });
    return pays ? nullptr : "a few rows at a time would read large weights again and again";
  }

private:
  const char *visit(size_t position) {
    const Step &step = steps[members[position]];
    Primitive primitive = *step.primitive;
    bool divides = primitive == Primitive::Reduce || primitive == Primitive::Scan ||
                   primitive == Primitive::Matmul;
    if (divides && !rows)
      rows = rowsOf(step);
    else if (divides && rows != rowsOf(step))
      return "their reductions and products work on different rows";
    Origin &origin = origins[position];
    hasSeams[position] = primitive == Primitive::Concat;
    for (size_t i = 0; i < step.reads.size(); ++i) {
      auto producer = positionIn(members, step.reads[i].producer);
      if (!producer)
        continue;
      if (!canRead(step, i, origins[*producer]))
        return origins[*producer] == Origin::Free || readsAtRandom(step, i)
                   ? "a product or a look-up needs this operand whole, in memory"
                   : "it is read in another order than its rows or tiles come in";
      origin = std::max(origin, origins[*producer]);
      hasSeams[position] = !divides && (hasSeams[position] || hasSeams[*producer]);
      wholeRows |= primitive == Primitive::Matmul;
    }
    if (primitive == Primitive::Matmul)
      products.push_back(&step);
    if (divides)
      origin = primitive == Primitive::Matmul ? Origin::Tiled
               : primitive == Primitive::Scan ? Origin::Scanned
                                              : Origin::Reduced;
    wholeRows |= divides && primitive != Primitive::Matmul;
    return origin < Origin::Tiled || !hasSeams[position]
               ? nullptr
               : "a concatenation would cut the loops of a product or a scan";
  }

  static bool readsAtRandom(const Step &step, size_t operand) {
    return (step.primitive == Primitive::Matmul && operand == 1) ||
           (step.primitive == Primitive::Gather && operand == 0);
  }

  bool canRead(const Step &step, size_t operand, Origin origin) const {
    const Read &read = step.reads[operand];
    Primitive primitive = *step.primitive;
    if (readsAtRandom(step, operand) || (primitive == Primitive::Matmul && isWindow(read)))
      return false;
    if (origin == Origin::Free)
      return true;
    const Indices &stored = read.source->sizes();
    if (origin == Origin::Scanned)
      return primitive == Primitive::Map && read.inOrder && stored == read.sizes;
    if (primitive == Primitive::Gather || (rows->inner == 0 && primitive != Primitive::Map) ||
        !staysInRows(step, read))
      return false;
    if (origin == Origin::Tiled)
      return read.inOrder && !read.sizes.empty() && read.sizes.back() == stored.back() &&
             primitive != Primitive::Concat;
    // A row is one thread's work, and should stay in its cache.
    constexpr int64_t longestRow = 1 << 16;
    return read.inOrder ||
           (keepsEnd(read, rows->outer, true) && keepsEnd(read, rows->inner, false) &&
            hint(product(read.sizes)) <= longestRow * hint(rows->outer * rows->inner));
  }

  /// Whether the rows of a matmul overlap, or each is several runs. Tiles read those from memory,
  /// which is less work than laying each row out.
  bool isWindow(const Read &read) const {
    Variable depth{Variable::Kind::Coordinate, static_cast<int>(read.sizes.size() - 1)};
    return !read.inOrder && (hint(product(read.sizes)) > hint(product(read.source->sizes())) ||
                             !std::ranges::all_of(read.map, [&](const Index &at) {
                               return at.coefficient(depth).has_value();
                             }));
  }

  /// Whether the step's own result has the rows of what it reads.
  bool staysInRows(const Step &step, const Read &read) const {
    if (step.primitive == Primitive::Matmul)
      return !read.sizes.empty() && product(read.sizes) == rows->outer * read.sizes.back();
    if (step.primitive != Primitive::Concat)
      return true;
    std::span<const Index> sizes = read.sizes;
    size_t dim = step.node->integer("dim");
    return exactDiv(product(sizes.first(dim)), rows->outer) &&
           exactDiv(product(sizes.subspan(dim + 1)), rows->inner);
  }

  /// It stays in the cache, or it is an activation that is no larger than what fusion saves.
  bool isCheapToReread(const Step &product) const {
    const Node &node = *product.node;
    const Indices &left = node.input(0)->sizes();
    int64_t depth = hint(left.back());
    int64_t columns = hint(node.output()->sizes().back());
    return depth * columns * byteSize(node.output()->dtype()) <= context.target.cacheBytes / 4 ||
           (!node.has("panel") && hint(left[left.size() - 2]) >= 4 * std::min(depth, columns));
  }

  int64_t hint(const Index &size) const { return context.assumptions.hint(size); }

  const std::vector<Step> &steps;
  Members members;
  const PassContext &context;
  std::vector<Origin> origins;
  /// Whether a concatenation comes before the value, which would cut its loops into pieces.
  std::vector<bool> hasSeams;
  std::optional<Rows> rows;
  std::vector<const Step *> products;
  bool wholeRows = false;
};

} // namespace

const char *findObstacleToRows(const std::vector<Step> &steps, Members members,
                               const PassContext &context) {
  return RowAnalysis(steps, members, context).run();
}

} // namespace fusejit
