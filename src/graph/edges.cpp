#include "graph/edges.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "graph/validate.h"

namespace tiga {
namespace {

/// Where each node's edges start in the selection, and then their total.
std::vector<std::int64_t> selection_offsets(const Adjacency& adjacency, IndexSpan nodes) {
  std::vector<std::int64_t> offsets(nodes.size() + 1);
  for (std::int64_t item = 0; item < nodes.size(); ++item) {
    offsets[item + 1] = offsets[item] + adjacency.degree(nodes[item]);
  }
  return offsets;
}

}  // namespace

EdgeSelection in_edges(const Graph& graph, IndexSpan nodes, const Workers& workers) {
  validate_destinations(HostIds(nodes, workers), graph);
  const Adjacency& adjacency = graph.by(Side::Dst, workers);
  const std::vector<std::int64_t> offsets = selection_offsets(adjacency, nodes);
  const std::int64_t total = offsets.back();
  EdgeSelection selection{
      .src = {total, DType::I64}, .dst = {total, DType::I64}, .edge_ids = {total, DType::I64}};
  parallel_ranges(total, kIndexGrain, workers, [&](std::int64_t first, std::int64_t end) {
    std::int64_t item = std::ranges::upper_bound(offsets, first) - offsets.begin() - 1;
    for (std::int64_t slot = first; slot < end; ++slot) {
      while (slot == offsets[item + 1]) ++item;
      const std::int64_t position = adjacency.offsets[nodes[item]] + slot - offsets[item];
      selection.src.as<std::int64_t>()[slot] = adjacency.neighbours[position];
      selection.dst.as<std::int64_t>()[slot] = nodes[item];
      selection.edge_ids.as<std::int64_t>()[slot] = adjacency.edge_id(position);
    }
  });
  return selection;
}

Graph add_self_loops(const Graph& graph, const Workers& workers) {
  const std::int64_t nodes = graph.num(Side::Dst);
  const CooOptions options = options_for_self_loops(graph);
  const std::int64_t edges = graph.num_edges();
  const DType dtype = graph.index_type();
  const IndexBuffer src(edges + nodes, dtype);
  const IndexBuffer dst(edges + nodes, dtype);
  graph.list_edges({src.data(), edges, dtype}, {dst.data(), edges, dtype}, workers);
  const auto append_loops = [&]<typename Index>(Index* ids) {
    std::iota(ids + edges, ids + edges + nodes, Index{0});
  };
  src.visit(append_loops);
  dst.visit(append_loops);
  return Graph::from_coo(src.view(), dst.view(), options, workers);
}

}  // namespace tiga
