// The graph that a search fills in.
#pragma once

#include <numeric>

#include "geometry/array.h"
#include "geometry/problem.h"
#include "graph/graph.h"

namespace tiga::geometry {

/// Leaves of queries in one task: a fifth of a millisecond at 32 neighbours each.
inline constexpr std::int64_t kLeavesPerTask = 64;

/// The number of edges of each query.
class Degrees : public Array<std::uint32_t> {
 public:
  explicit Degrees(const Problem& problem) : Array(problem.queries.count) {}
};

struct Rows {
  /// Sets the offsets.
  Rows(const Problem& problem, const Degrees& degrees)
      : num_src(problem.candidates.count),
        edges(std::accumulate(degrees.data(), degrees.data() + problem.queries.count,
                              std::int64_t{0})),
        offsets(problem.queries.count + 1,
                narrowest_index_type({num_src, problem.queries.count, edges})),
        neighbours(edges, offsets.dtype()) {
    offsets.visit([&]<typename Index>(Index* starts) {
      starts[0] = 0;
      for (std::int64_t row = 0; row < problem.queries.count; ++row)
        starts[row + 1] = starts[row] + static_cast<Index>(degrees[row]);
    });
  }

  Graph finish() && {
    return {make_adjacency(std::move(offsets).freeze(), std::move(neighbours).freeze()), num_src};
  }

  std::int64_t num_src, edges;
  IndexBuffer offsets, neighbours;
};

}  // namespace tiga::geometry
