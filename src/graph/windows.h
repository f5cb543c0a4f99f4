// The edges of an implicit graph, listed: a few rows at a time for a kernel, or for whoever asks.
#pragma once

#include "graph/edges.h"
#include "graph/implicit.h"

namespace tiga {

/// What is listed beside each edge's neighbour.
struct Extras {
  bool ids = false;
  /// Of a stencil.
  bool offsets = false;
};

/// The arrays of an `Adjacency`, and a stencil's offsets. Those not asked for are empty.
struct RowArrays {
  IndexBuffer starts, neighbours, ids, offsets;
};

struct Window {
  /// Its rows and positions count from 0.
  Adjacency rows;
  /// I64, by position and axis.
  IndexArray offsets;
};

/// The rows [first, end) of one side.
RowArrays list_arrays(const ImplicitGraph& graph, Side rows, std::int64_t first, std::int64_t end,
                      const Extras& extras, const Workers& workers);
/// The same, cut into chunks.
Window list_window(const ImplicitGraph& graph, Side rows, std::int64_t first, std::int64_t end,
                   const Extras& extras, const Workers& workers);

/// The same edges, in the same order, in memory.
Graph store_edges(const ImplicitGraph& graph, const Workers& workers);
/// Of a stencil: I64, by edge and axis.
IndexBuffer list_offsets(const ImplicitGraph& graph, const Workers& workers);
/// As for a graph in memory. It lists no other rows.
EdgeSelection in_edges(const ImplicitGraph& graph, IndexSpan nodes, const Workers& workers);

}  // namespace tiga
