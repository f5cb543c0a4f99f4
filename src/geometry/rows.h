// The graph that a search fills in.
#pragma once

#include <algorithm>
#include <numeric>

#include "geometry/array.h"
#include "geometry/problem.h"
#include "graph/graph.h"

namespace tiga::geometry {

/// Leaves of queries in one task, at most: a fifth of a millisecond at 32 neighbours each.
inline constexpr std::int64_t kLeavesPerTask = 64;

/// Fewer for long rows, and in many dimensions, where a query may meet every point. Threads then
/// share a small search too, and Ctrl-C need not wait for seconds.
inline std::int64_t leaves_per_task(const Problem& problem, std::int64_t degree = 0) {
  const std::int64_t halvings = std::clamp<std::int64_t>(problem.queries.dims - 4, 0, 6);
  return std::max<std::int64_t>((kLeavesPerTask >> halvings) / (1 + degree / 64), 1);
}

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
