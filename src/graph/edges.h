// Reading edges out of a graph, and making a graph from another's edges.
#pragma once

#include "graph/graph.h"

namespace tiga {

/// Some of a graph's edges, in fresh I64 arrays.
struct EdgeSelection {
  IndexBuffer src;
  IndexBuffer dst;
  IndexBuffer edge_ids;
};

/// The edges that end at `nodes`, node by node and then in edge order. It reads no other row of
/// `by(Side::Dst)`. A node out of range is an ErrorKind::Index.
EdgeSelection in_edges(const Graph& graph, IndexSpan nodes, const Workers& workers = {});

/// The edges of a square graph followed by one loop at each node, whether or not it had one.
Graph add_self_loops(const Graph& graph, const Workers& workers = {});

}  // namespace tiga
