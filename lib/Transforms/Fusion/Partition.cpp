#include "Partition.h"

#include <algorithm>
#include <utility>

namespace fusejit {

Partition::Partition(size_t vertices) {
  for (size_t vertex = 0; vertex < vertices; ++vertex) {
    owners.push_back(vertex);
    clusters.push_back({vertex, {vertex}});
  }
}

void Partition::addEdge(size_t from, size_t to) {
  clusters[from].after.insert(to);
  clusters[to].before.insert(from);
}

std::vector<size_t> Partition::membersOfBoth(size_t a, size_t b) const {
  std::vector<size_t> both;
  std::ranges::merge(members(a), members(b), std::back_inserter(both));
  return both;
}

/// Finds, in order, the clusters that `edges` reach from `from` and that rank between the two.
/// Fails if one of them leads on to `to`.
bool Partition::collectBetween(size_t from, size_t to, std::set<size_t> Cluster::*edges,
                               std::vector<size_t> &found) const {
  constexpr size_t searchLimit = 512;
  auto [low, high] = std::minmax(clusters[from].rank, clusters[to].rank);
  std::set<size_t> seen;
  for (size_t next = 0; next <= found.size(); ++next) {
    size_t current = next == 0 ? from : found[next - 1];
    for (size_t neighbour : clusters[current].*edges) {
      if ((neighbour == to && current != from) || found.size() > searchLimit)
        return false;
      size_t rank = clusters[neighbour].rank;
      if (rank > low && rank < high && seen.insert(neighbour).second)
        found.push_back(neighbour);
    }
  }
  std::ranges::sort(found, {}, [&](size_t cluster) { return clusters[cluster].rank; });
  return true;
}

bool Partition::tryMerge(size_t a, size_t b) {
  if (clusters[a].rank > clusters[b].rank)
    std::swap(a, b);
  std::vector<size_t> dependents;
  std::vector<size_t> prerequisites;
  if (!collectBetween(a, b, &Cluster::after, dependents) ||
      !collectBetween(b, a, &Cluster::before, prerequisites))
    return false;

  // The same ranks, dealt again: what b needs, then the pair, then what needs a.
  std::vector<size_t> order = prerequisites;
  order.insert(order.end(), {a, b});
  order.append_range(dependents);
  std::set<size_t> ranks;
  for (size_t cluster : order)
    ranks.insert(clusters[cluster].rank);
  auto rank = ranks.begin();
  for (size_t cluster : order)
    clusters[cluster].rank = *rank++;

  clusters[b].members = membersOfBoth(a, b);
  Cluster gone = std::exchange(clusters[a], {});
  for (size_t vertex : gone.members)
    owners[vertex] = b;
  for (size_t earlier : gone.before) {
    clusters[earlier].after.erase(a);
    addEdge(earlier, b);
  }
  for (size_t later : gone.after) {
    clusters[later].before.erase(a);
    if (later != b)
      addEdge(b, later);
  }
  return true;
}

std::vector<size_t> Partition::clustersInOrder() const {
  std::vector<size_t> order;
  for (size_t cluster = 0; cluster < clusters.size(); ++cluster)
    if (!members(cluster).empty())
      order.push_back(cluster);
  std::ranges::sort(order, {}, [&](size_t cluster) { return clusters[cluster].rank; });
  return order;
}

} // namespace fusejit
