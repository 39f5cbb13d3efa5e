#include "Nest.h"

#include <algorithm>
#include <limits>

namespace fusejit::kernel {
namespace {

using Kind = Term::Kind;

/// For each vector: a load, a few shuffles, a store, and the load from scratch.
constexpr int transposeCost = 9;

class Vectorizer {
public:
  Vectorizer(Nest &nest, const ScheduleContext &context) : nest(nest), context(context) {}

  void run() {
    for (size_t pass = 0; pass < nest.passes.size(); ++pass) {
      if (const Term *contraction = nest.passes[pass].contraction()) {
        nest.passes[pass].lanes = context.target.lanes(contraction->dtype);
        continue;
      }
      chooseVector(pass);
      size_t before = nest.passes.size();
      if (hoistRepeatedWork(pass))
        chooseVector(pass++);
      pass = transposeLoads(pass);
      if (nest.passes.size() > before)
        chooseVector(pass);
      // Whoever writes scratch memory decides its layout.
      for (Scratch &stored : nest.scratch)
        if (stored.pass == pass && !stored.isPacked)
          std::ranges::stable_partition(stored.layout,
                                        [&](Var var) { return var != nest.passes[pass].vector; });
    }
  }

private:
  /// The instructions that move one vector whose lanes lie `stride` apart.
  static int accessCost(const std::optional<Index> &stride, int lanes) {
    if (!stride || !stride->isConstant() || std::abs(stride->constant()) > widestShuffledStride)
      return 3 * lanes;
    return stride == Index(1) ? 1 : 2 * static_cast<int>(std::abs(stride->constant()));
  }

  static int accessCost(const Scratch &stored, Var var, int lanes) {
    return stored.layout.back() == var ? 1 : accessCost(std::nullopt, lanes);
  }

  /// For a load whose lanes would lie far apart, the loop in which it is contiguous.
  std::optional<Var> acrossOf(const Term &term, const Pass &pass, Var var) const {
    constexpr int64_t shortest = 8;
    constexpr int64_t mostInScratch = 1 << 18;
    if (term.kind != Kind::Load || !term.operands.empty())
      return std::nullopt;
    auto stride = term.index.coefficient(variableOf(var));
    if (!stride || !std::ranges::all_of(stride->variables(), &Variable::isSymbol) ||
        accessCost(stride, pass.lanes) <= transposeCost)
      return std::nullopt;
    std::optional<Var> across;
    int64_t inner = 1;
    for (Var other : loopsOf(pass, term)) {
      inner *= nest.axisOf(other) ? 1 : context.hint(other);
      if (term.index.coefficient(variableOf(other)) == Index(1) && context.hint(other) >= shortest)
        across = other;
    }
    return inner <= mostInScratch ? across : std::nullopt;
  }

  static std::vector<Var> loopsOf(const Pass &pass, const Term &term) {
    std::vector<Var> vars = pass.kept;
    vars.append_range(pass.reduced);
    std::erase_if(vars, [&](Var var) { return !term.free[var]; });
    return vars;
  }

  int costOf(const Term &term, size_t pass, Var var, int lanes) const {
    if (!term.free[var])
      return 0;
    if (const Scratch *stored = nest.storedBefore(&term, pass))
      return accessCost(*stored, var, lanes);
    if (term.kind == Kind::Apply)
      return info(term.op).cost;
    bool gathers = std::ranges::any_of(term.operands, [&](const Term *g) { return g->free[var]; });
    auto stride = gathers ? std::nullopt : term.index.coefficient(variableOf(var));
    if (acrossOf(term, nest.passes[pass], var))
      return transposeCost;
    return term.kind == Kind::Load ? accessCost(stride, lanes) : stride ? 2 : lanes;
  }

  void chooseVector(size_t position) {
    Pass &pass = nest.passes[position];
    std::vector<const Term *> terms = nest.termsOf(position);
    bool wide = std::ranges::any_of(terms, [&](const Term *term) {
      return term->dtype == DType::Float64 && term->free == pass.domain();
    });
    pass.lanes = context.target.lanes(wide ? DType::Float64 : DType::Float32);
    std::vector<Var> candidates = pass.kept;
    if (pass.totals.empty() || pass.totals[0]->kind != Kind::Scan)
      candidates.append_range(pass.reduced);
    double best = std::numeric_limits<double>::infinity();
    for (Var var : candidates) {
      int cost = static_cast<int>(pass.totals.size());
      for (const Term *term : terms)
        cost += costOf(*term, position, var, pass.lanes);
      for (const Write *write : pass.writes)
        cost += accessCost(write->to.offset.coefficient(variableOf(var)), pass.lanes);
      for (size_t filled : pass.fills)
        cost +=
            nest.scratch[filled].isPacked ? accessCost(nest.scratch[filled], var, pass.lanes) : 1;
      // A symbolic extent may grow, so it never counts as short.
      int64_t extent =
          std::max<int64_t>(context.hint(var), context.extent(var).isConstant() ? 1 : 64);
      int64_t vectors = (extent + pass.lanes - 1) / pass.lanes;
      int rowCost = std::ranges::contains(pass.reduced, var) ? 10 : 2;
      double perElement =
          static_cast<double>(vectors * cost + rowCost) / static_cast<double>(extent);
      if (perElement <= best) {
        best = perElement;
        pass.vector = var;
        pass.cost = std::max(cost, 1);
      }
    }
    pass.unroll = pass.cost <= 40 ? 4 : pass.cost <= 120 ? 2 : 1;
  }

  /// Adds a pass before this one for costly terms that depend on the vector loop alone.
  bool hoistRepeatedWork(size_t position) {
    constexpr int worthHoisting = 4;
    constexpr int64_t fewRows = 4;
    const Pass &pass = nest.passes[position];
    if (!pass.vector || pass.kept.empty() || !pass.totals.empty())
      return false;
    Var var = *pass.vector;
    int64_t rows = 1;
    for (Var other : pass.kept)
      rows *= other == var ? 1 : std::min(context.hint(other), fewRows);
    if (rows < fewRows)
      return false;
    VarSet alone = setOf({&var, 1});
    std::unordered_map<const Term *, int> costs;
    Pass hoisted{{var}};
    for (const Term *term : nest.termsOf(position)) {
      if (nest.storedBefore(term, position))
        continue;
      int cost = costOf(*term, position, var, pass.lanes);
      for (const Term *operand : term->operands) {
        cost = std::min(cost + costs[operand], worthHoisting);
        if (term->free == alone || operand->free != alone || costs[operand] < worthHoisting ||
            nest.scratchOf(operand))
          continue;
        hoisted.fills.push_back(nest.scratch.size());
        nest.scratch.push_back({.term = operand, .layout = {var}, .pass = nest.passes.size()});
      }
      costs[term] = cost;
    }
    if (hoisted.fills.empty())
      return false;
    insertPass(position, std::move(hoisted));
    return true;
  }

  /// Adds a pass before this one for each load that is better transposed than gathered. Returns
  /// where the pass then is.
  size_t transposeLoads(size_t position) {
    std::optional<Var> vector = nest.passes[position].vector;
    for (const Term *term : nest.termsOf(position)) {
      Pass &pass = nest.passes[position];
      auto across = vector && !nest.storedBefore(term, position) ? acrossOf(*term, pass, *vector)
                                                                 : std::nullopt;
      if (!across)
        continue;
      Pass copy{.kept = loopsOf(pass, *term),
                .transposes = true,
                .lanes = std::min(context.target.lanes(term->dtype),
                                  context.target.lanes(DType::Float32)),
                .cost = transposeCost};
      for (Var last : {*across, *vector})
        std::ranges::stable_partition(copy.kept, [&](Var var) { return var != last; });
      Scratch *packed = pass.fills.size() == 1 ? &nest.scratch[pass.fills[0]] : nullptr;
      if (packed && packed->term == term && packed->isPacked && packed->layout == copy.kept) {
        // The pass does nothing but this copy.
        packed->rowPadding = copy.lanes;
        copy.fills = pass.fills;
        pass = std::move(copy);
      } else if (!nest.scratchOf(term)) {
        copy.fills = {nest.scratch.size()};
        nest.scratch.push_back({term, copy.kept, copy.lanes, copy.lanes});
        insertPass(position++, std::move(copy));
      }
    }
    return position;
  }

  void insertPass(size_t position, Pass pass) {
    for (Scratch &stored : nest.scratch)
      stored.pass += stored.pass >= position;
    for (size_t filled : pass.fills)
      nest.scratch[filled].pass = position;
    nest.passes.insert(nest.passes.begin() + static_cast<ptrdiff_t>(position), std::move(pass));
  }

  Nest &nest;
  const ScheduleContext &context;
};

} // namespace

void vectorize(Nest &nest, const ScheduleContext &context) { Vectorizer(nest, context).run(); }

} // namespace fusejit::kernel
