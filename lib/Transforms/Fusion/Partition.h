#pragma once

#include <cstddef>
#include <set>
#include <vector>

namespace fusejit {

/// Merges the vertices of a DAG into clusters, and keeps the clusters in topological order.
class Partition {
public:
  /// Vertices are numbered in topological order.
  explicit Partition(size_t vertices);
  void addEdge(size_t from, size_t to);

  size_t clusterOf(size_t vertex) const { return owners[vertex]; }
  /// In topological order.
  const std::vector<size_t> &members(size_t cluster) const { return clusters[cluster].members; }
  /// The members that two clusters would have together.
  std::vector<size_t> membersOfBoth(size_t a, size_t b) const;
  /// Merges two clusters, unless a path between them leads through a third or is too long to rule
  /// out quickly.
  bool tryMerge(size_t a, size_t b);
  std::vector<size_t> clustersInOrder() const;

private:
  struct Cluster {
    size_t rank;
    std::vector<size_t> members;
    std::set<size_t> before, after;
  };

  bool collectBetween(size_t from, size_t to, std::set<size_t> Cluster::*edges,
                      std::vector<size_t> &found) const;

  std::vector<size_t> owners;
  std::vector<Cluster> clusters;
};

} // namespace fusejit
