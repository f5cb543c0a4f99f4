// A graph whose nodes have owners, renumbered so that each part owns a range of nodes and a range
// of edges, and the parts with their halos. An edge belongs to the part of its destination.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace tiga {

/// The types of a graph's nodes and edges. Type t has the ids [starts[t], starts[t + 1]).
struct TypeRanges {
  std::vector<std::int64_t> node_starts;
  std::vector<std::int64_t> edge_starts;
};

/// What a part stores: the nodes and edges that it owns, in order, and then its halo.
struct Part {
  Graph graph;
  /// The new id of each node, as I64. The halo is the in-neighbours, hop by hop, and then the
  /// other out-neighbours. Each of those groups rises.
  IndexArray nodes;
  /// The new id of each edge, in the narrowest index type. Those of the halo rise.
  IndexArray edges;
};

/// New ids go by part, and then by type. Within such a block the nodes with no in-edge from another
/// part come first, and edges go by their new destination. Ties keep their order.
class Partition {
 public:
  /// `owners` holds a part below `parts` for each node of a square graph. The result does not
  /// depend on the number of threads.
  Partition(const Graph& graph, std::span<const std::int64_t> owners, std::int64_t parts,
            const TypeRanges& types, std::int64_t hops, const Workers& workers = {});

  /// Where each block's new ids start, and then the count of them all.
  [[nodiscard]] const std::vector<std::int64_t>& node_starts() const { return node_starts_; }
  [[nodiscard]] const std::vector<std::int64_t>& edge_starts() const { return edge_starts_; }
  /// The original id for each new one: as I64 for nodes, and in the narrowest index type for edges.
  [[nodiscard]] const IndexArray& original_nodes() const { return original_nodes_; }
  [[nodiscard]] const IndexArray& original_edges() const { return original_edges_; }
  /// The new id of one end of each new edge, in the narrowest index type.
  [[nodiscard]] const IndexArray& ends(Side side) const { return side == Side::Src ? src_ : dst_; }
  /// The number of edges whose ends have different owners.
  [[nodiscard]] std::int64_t cut() const;

  /// The part's own edges and those that leave it, and the in-edges of the nodes that are fewer
  /// than `hops` in-edges away from it. Thread-safe.
  [[nodiscard]] Part part(std::int64_t index, const Workers& workers = {}) const;

 private:
  struct Range {
    std::int64_t first = 0;
    std::int64_t end = 0;

    [[nodiscard]] std::int64_t size() const { return end - first; }
    [[nodiscard]] bool holds(std::int64_t id) const { return first <= id && id < end; }
  };

  [[nodiscard]] Range owned(const std::vector<std::int64_t>& starts, std::int64_t part) const;
  template <typename Index>
  void number(const Adjacency& rows, std::span<const std::int64_t> owners, const TypeRanges& types,
              const Workers& workers);
  template <typename Index>
  [[nodiscard]] Part extract(std::int64_t index, const Workers& workers) const;

  std::int64_t parts_;
  std::int64_t hops_;
  std::vector<std::int64_t> node_starts_;
  std::vector<std::int64_t> edge_starts_;
  IndexArray original_nodes_;
  IndexArray original_edges_;
  IndexArray src_;
  IndexArray dst_;
  std::vector<std::vector<std::int64_t>> entering_;  // each part's cut in-edges
  std::vector<std::vector<std::int64_t>> leaving_;   // and its cut out-edges, rising
  Adjacency by_dst_;                                 // in new ids; only for more than one hop
};

}  // namespace tiga
