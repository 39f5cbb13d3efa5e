#include "Nest.h"

#include <algorithm>
#include <limits>

namespace fusejit::kernel {
namespace {

using Kind = Term::Kind;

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
      if (hoistRepeatedWork(pass)) {
        chooseVector(pass++);
        chooseVector(pass);
      }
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

  int costOf(const Term &term, size_t pass, Var var, int lanes) const {
    if (!term.free[var])
      return 0;
    if (const Scratch *stored = nest.storedBefore(&term, pass))
      return accessCost(*stored, var, lanes);
    if (term.kind == Kind::Apply)
      return info(term.op).cost;
    bool gathers = std::ranges::any_of(term.operands, [&](const Term *g) { return g->free[var]; });
    auto stride = gathers ? std::nullopt : term.index.coefficient(variableOf(var));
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
      candidates.insert(candidates.end(), pass.reduced.begin(), pass.reduced.end());
    double best = std::numeric_limits<double>::infinity();
    for (Var var : candidates) {
      int cost = static_cast<int>(pass.totals.size());
      for (const Term *term : terms)
        cost += costOf(*term, position, var, pass.lanes);
      for (const Write *write : pass.writes)
        cost += accessCost(write->to.offset.coefficient(variableOf(var)), pass.lanes);
      for (size_t filled : pass.fills)
        cost += accessCost(nest.scratch[filled], var, pass.lanes);
      // A symbolic extent may grow, so it never counts as short.
      int64_t extent =
          std::max<int64_t>(context.hint(var), context.extent(var).isConstant() ? 1 : 64);
      int64_t vectors = (extent + pass.lanes - 1) / pass.lanes;
      int rowCost = std::ranges::count(pass.reduced, var) > 0 ? 10 : 2;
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
    for (Scratch &stored : nest.scratch)
      stored.pass += stored.pass >= position;
    for (size_t filled : hoisted.fills)
      nest.scratch[filled].pass = position;
    nest.passes.insert(nest.passes.begin() + static_cast<ptrdiff_t>(position), std::move(hoisted));
    return true;
  }

  Nest &nest;
  const ScheduleContext &context;
};

} // namespace

void vectorize(Nest &nest, const ScheduleContext &context) { Vectorizer(nest, context).run(); }

} // namespace fusejit::kernel
