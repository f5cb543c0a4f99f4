// Exact neighbour searches on the CPU. No result depends on the number of threads.
#pragma once

#include "geometry/lattice.h"
#include "graph/graph.h"

namespace tiga::geometry {

/// Rows are queries, and edge ids are positions.
struct Neighbours {
  Graph graph;
  /// With a cell, the bytes of a row of `shift_type` for each edge. An edge's displacement is
  /// `(candidate - query) + shift @ cell`.
  IndexBuffer shifts;
  DType shift_type;
};

/// Every pair, and every periodic image, whose displacement is at most `cutoff` long.
Neighbours radius(const Problem& problem, const Cells& cells, double cutoff,
                  const Workers& workers = {});

/// The edges of an earlier result that are at most `cutoff` long at these points and cells.
Neighbours within(const Graph& graph, const void* shifts, DType shift_type, const Problem& problem,
                  const Cells& cells, double cutoff, const Workers& workers = {});

/// Each query's `k` nearest, or all where there are fewer: nearest first, ties to the lower id.
Graph nearest(const Problem& problem, std::int64_t k, const Workers& workers = {});

}  // namespace tiga::geometry
