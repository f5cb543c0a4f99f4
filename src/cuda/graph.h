// A graph in a GPU's memory. It is checked, grouped and transposed there: only counts, and the ids
// that an error names, come back to the host.
#pragma once

#include "cuda/adjacency.h"
#include "graph/graph.h"

namespace tiga::cuda {

/// As tiga::Graph, whose members these match. A queue must be for the graph's own device.
class Graph : public AnyGraph {
 public:
  static Graph from_csr(const Queue& queue, const Indices& row_ptr, const Indices& col_idx,
                        const CsrOptions& options = {});
  static Graph from_coo(const Queue& queue, const Indices& src, const Indices& dst,
                        const CooOptions& options = {});
  /// Adopts rows that are known to be valid.
  Graph(Rows by_dst, std::int64_t num_src);

  [[nodiscard]] std::int64_t num(Side side) const override;
  [[nodiscard]] std::int64_t num_edges() const override;
  [[nodiscard]] DType index_type() const override;

  [[nodiscard]] const Adjacency& by(Side rows, const Queue& queue) const;
  [[nodiscard]] const Indices& degrees(Side side, const Queue& queue) const;
  void list_edges(const Indices& src, const Indices& dst, const Queue& queue) const;
  [[nodiscard]] Graph transposed() const { return {storage_, opposite(given_)}; }

  /// As the functions of graph/edges.h and graph/describe.h. The edges are (src, dst, edge ids).
  [[nodiscard]] std::array<Indices, 3> in_edges(const Indices& nodes, const Queue& queue) const;
  [[nodiscard]] Graph add_self_loops(const Queue& queue) const;
  [[nodiscard]] std::string describe() const;

 private:
  struct Storage;

  Graph(std::shared_ptr<const Storage> storage, Side given)
      : storage_(std::move(storage)), given_(given) {}

  [[nodiscard]] const Adjacency* built(Side rows) const;

  std::shared_ptr<const Storage> storage_;
  Side given_;
};

}  // namespace tiga::cuda
