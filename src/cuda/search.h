// The searches of geometry/search.h, for points in a GPU's memory. They find the same edges.
#pragma once

#include "cuda/graph.h"
#include "geometry/lattice.h"

namespace tiga::cuda {

struct Neighbours {
  Graph graph;
  /// Words that hold the bytes of the shifts.
  Indices shifts;
  DType shift_type;
};

Neighbours radius(const Queue& queue, const geometry::Problem& problem,
                  const geometry::Cells& cells, double cutoff);

Neighbours within(const Queue& queue, const Graph& graph, const void* shifts, DType shift_type,
                  const geometry::Problem& problem, const geometry::Cells& cells, double cutoff);

Graph nearest(const Queue& queue, const geometry::Problem& problem, std::int64_t k);

}  // namespace tiga::cuda
