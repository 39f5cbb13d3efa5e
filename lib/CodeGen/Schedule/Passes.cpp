// Forms nests and their passes. Each write is a function of the group's inputs alone, so any
// grouping is right; a good one computes nothing twice.

#include "LoopShapes.h"
#include "Nest.h"

#include <algorithm>
#include <map>
#include <set>

namespace fusejit::kernel {
namespace {

using Kind = Term::Kind;

/// Writes that will share a nest.
struct Cluster {
  std::vector<const Write *> writes;
  std::vector<const Term *> terms;
  /// The loops that every write and every reduction depends on.
  VarSet outer;

  bool hasLoops() const { return std::ranges::any_of(terms, &Term::hasLoops); }
};

Cluster clusterOf(const Write &write) {
  Cluster cluster{{&write}, reachableFrom({&write.term, 1}), setOf(write.domain)};
  for (const Term *term : cluster.terms)
    if (term->hasLoops())
      cluster.outer &= term->free & ~setOf(term->bound);
  return cluster;
}

bool belongTogether(const Cluster &a, const Cluster &b) {
  std::vector<const Term *> shared;
  std::ranges::set_intersection(a.terms, b.terms, std::back_inserter(shared), {}, &Term::id,
                                &Term::id);
  if (a.outer == b.outer || std::ranges::any_of(shared, &Term::hasLoops))
    return true;
  // Plain writes ride along in the rows of a reduction that reads the same data.
  const Cluster &rows = a.hasLoops() ? a : b;
  const Cluster &plain = a.hasLoops() ? b : a;
  return rows.hasLoops() && !plain.hasLoops() && isSubset(rows.outer, plain.outer) &&
         std::ranges::any_of(shared, [&](const Term *term) { return term->free == plain.outer; });
}

class PassPlanner {
public:
  PassPlanner(const Cluster &cluster, const ScheduleContext &context)
      : cluster(cluster), context(context) {
    for (const Write *write : cluster.writes)
      addToOrder(write->domain);
    std::for_each(cluster.terms.rbegin(), cluster.terms.rend(),
                  [&](const Term *term) { addToOrder(term->bound); });
    std::ranges::stable_partition(order, [&](Var var) { return cluster.outer[var]; });
  }

  Nest run() {
    for (Var var : ordered(cluster.outer))
      nest.axes.push_back({var});
    for (const Term *term : cluster.terms) {
      int &level = levels[term];
      for (const Term *operand : term->operands)
        level = std::max(level, readyAt(operand));
      if (term->kind == Kind::Contract)
        addContraction(*term, level);
      else if (term->hasLoops())
        addTotal(*term, level);
    }
    for (const Write *write : cluster.writes)
      if (!directWrites.contains(write))
        sweepAt(readyAt(write->term), setOf(write->domain)).writes.push_back(write);
    for (auto &[level, pass] : pending)
      commit(std::move(pass));
    for (size_t pass = 0; pass < nest.passes.size(); ++pass)
      reuseEarlierWork(pass);
    return std::move(nest);
  }

private:
  void addToOrder(std::span<const Var> vars) {
    for (Var var : vars)
      if (!std::ranges::contains(order, var))
        order.push_back(var);
  }

  std::vector<Var> ordered(const VarSet &vars) const {
    std::vector<Var> list = order;
    std::erase_if(list, [&](Var var) { return !vars[var]; });
    return list;
  }

  /// The first level whose passes can have the term's value.
  int readyAt(const Term *term) const { return levels.at(term) + term->hasLoops(); }

  /// A pass of that level that visits all of `domain`, and so can take on a write or a fill.
  Pass &sweepAt(int level, const VarSet &domain) {
    auto [first, last] = pending.equal_range(level);
    for (; first != last; ++first)
      if (first->second.domain() == domain && !first->second.contraction())
        return first->second;
    return pending.emplace(level, Pass{ordered(domain)})->second;
  }

  size_t addScratch(const Term *term, std::vector<Var> layout, int padding = 1) {
    nest.scratch.push_back({term, std::move(layout), padding});
    return nest.scratch.size() - 1;
  }

  /// Adds scratch for one contraction, and the pass that fills it.
  size_t addPacked(const Term *term, const std::vector<Var> &layout, int padding) {
    size_t position = addScratch(term, layout, padding);
    nest.scratch.back().isPacked = true;
    pending.emplace(readyAt(term), Pass{.kept = layout, .fills = {position}});
    return position;
  }

  void addTotal(const Term &term, int level) {
    addScratch(&term, ordered(term.free));
    std::vector<Var> kept = ordered(term.free & ~setOf(term.bound));
    auto [first, last] = pending.equal_range(level);
    for (; first != last; ++first) {
      Pass &pass = first->second;
      if (!pass.totals.empty() && pass.totals[0]->kind == term.kind && pass.kept == kept &&
          pass.reduced == term.bound)
        return pass.totals.push_back(&term);
    }
    pending.emplace(level, Pass{kept, term.bound, {&term}});
  }

  void addContraction(const Term &term, int &level) {
    const Term *a = term.operands[0];
    const Term *b = term.operands[1];
    Var depth = term.bound.back();
    int panel = context.panelWidth(term);
    auto endingIn = [&](VarSet vars, std::initializer_list<Var> last) {
      std::vector<Var> layout = ordered(vars & ~setOf(last));
      layout.insert(layout.end(), last);
      return layout;
    };
    Pass pass{endingIn(term.free, {term.columns}), term.bound, {&term}};
    std::vector<Var> walked = term.bound;
    std::optional<Var> rows = rowsOf(term, pass.kept);
    if (rows)
      walked.push_back(*rows);
    if (term.operands.size() > 2) {
      const Term *offset = term.operands[2];
      if (!isLinearIn(offset->index, walked)) {
        pass.rowOffsets = addPacked(offset, endingIn(offset->free, {*rows}), 1);
        level = std::max(level, readyAt(offset) + 1);
      }
    } else if (!a->hasLoops() && !isLinearLoad(*a, walked)) {
      if (!nest.scratchOf(a))
        sweepAt(readyAt(a), a->free).fills.push_back(addScratch(a, ordered(a->free)));
      level = std::max(level, readyAt(a) + 1);
    }
    // Tiles read whole panels, so in place they need columns that are contiguous and fill them.
    bool inPlace = term.panel ? isLinearLoad(*b, term.bound)
                              : isLinearLoad(*b, term.bound) &&
                                    b->index.coefficient(variableOf(term.columns)) == Index(1) &&
                                    exactDiv(context.extent(term.columns), panel);
    if (!inPlace) {
      pass.packed = addPacked(b, endingIn(b->free, {depth, term.columns}), panel);
      level = std::max(level, readyAt(b) + 1);
    }
    pass.direct = directWriteOf(term, pass.kept, panel);
    if (pass.direct)
      directWrites.insert(pass.direct);
    else
      addScratch(&term, pass.kept, panel);
    pending.emplace(level, std::move(pass));
  }

  /// Tiles store whole panels of contiguous columns.
  const Write *directWriteOf(const Term &product, std::span<const Var> kept, int panel) const {
    auto write = std::ranges::find(cluster.writes, &product, &Write::term);
    bool fits = std::ranges::count(cluster.writes, &product, &Write::term) == 1 &&
                std::ranges::none_of(cluster.terms,
                                     [&](const Term *term) {
                                       return std::ranges::contains(term->operands, &product);
                                     }) &&
                setOf((*write)->domain) == product.free && isLinearIn((*write)->to.offset, kept) &&
                (*write)->to.offset.coefficient(variableOf(product.columns)) == Index(1) &&
                exactDiv(context.extent(product.columns), panel);
    return fits ? *write : nullptr;
  }

  void commit(Pass pass) {
    for (Scratch &stored : nest.scratch)
      if (std::ranges::contains(pass.totals, stored.term) && !stored.isPacked)
        stored.pass = nest.passes.size();
    for (size_t filled : pass.fills)
      nest.scratch[filled].pass = nest.passes.size();
    nest.passes.push_back(std::move(pass));
  }

  /// Makes earlier passes keep what `pass` would otherwise compute again at a higher cost.
  void reuseEarlierWork(size_t pass) {
    constexpr int cheap = 2;
    std::vector<const Term *> terms = nest.termsOf(pass);
    std::unordered_map<const Term *, int> costs;
    for (const Term *term : terms) {
      int &cost = costs[term];
      if (nest.storedBefore(term, pass) || term->kind != Kind::Apply) {
        cost = 1;
        continue;
      }
      cost = info(term->op).cost;
      for (const Term *operand : term->operands)
        if (operand->free == term->free)
          cost = std::min(cost + costs[operand], cheap + 1);
    }
    // From the roots down: keeping a term hides all that it is made of.
    for (size_t i = terms.size(); i-- > 0;) {
      const Term *term = terms[i];
      auto earlier = computedIn.find(term);
      if (earlier == computedIn.end() || costs[term] <= cheap || nest.scratchOf(term))
        continue;
      if (!std::ranges::contains(nest.termsOf(pass), term))
        continue;
      nest.passes[earlier->second].fills.push_back(addScratch(term, ordered(term->free)));
      nest.scratch.back().pass = earlier->second;
    }
    VarSet domain = nest.passes[pass].domain();
    for (const Term *term : nest.termsOf(pass))
      if (term->free == domain)
        computedIn.emplace(term, pass);
  }

  const Cluster &cluster;
  const ScheduleContext &context;
  Nest nest;
  /// All of the nest's loops, outermost first.
  std::vector<Var> order;
  /// Passes of one level do not depend on one another.
  std::unordered_map<const Term *, int> levels;
  std::multimap<int, Pass> pending;
  std::set<const Write *> directWrites;
  std::unordered_map<const Term *, size_t> computedIn;
};

} // namespace

std::vector<Nest> formNests(const ScheduleContext &context) {
  std::vector<Cluster> clusters;
  for (const Write &write : context.formulas.writes) {
    Cluster own = clusterOf(write);
    auto host =
        std::ranges::find_if(clusters, [&](const Cluster &c) { return belongTogether(c, own); });
    if (host == clusters.end()) {
      clusters.push_back(std::move(own));
      continue;
    }
    host->writes.push_back(&write);
    host->terms.push_back(write.term);
    host->terms = reachableFrom(host->terms);
    host->outer &= own.outer;
  }
  std::vector<Nest> nests;
  nests.reserve(clusters.size());
  for (const Cluster &cluster : clusters)
    nests.push_back(PassPlanner(cluster, context).run());
  return nests;
}

} // namespace fusejit::kernel
