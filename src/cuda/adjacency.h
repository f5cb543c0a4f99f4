// A graph's edges in device memory, grouped by one of their ends and cut into works for teams.
#pragma once

#include "cuda/queue.h"

namespace tiga::cuda {

/// Building waits for the device, so that its result may then be used on any stream.
inline constexpr std::string_view kBuilding =
    "it builds a graph or one of its indices; build the graph, and run a whole step on it once, "
    "before the capture";

struct Rows {
  Indices offsets;     ///< Row r has the positions [offsets[r], offsets[r + 1]).
  Indices neighbours;  ///< The other end of the edge at each position.
  Indices
      edge_ids;  ///< The edge at each position. It has no data when that is the position itself.
};

/// The rows of edges whose valid keys are below `rows`, by a stable sort unless they are sorted.
/// `neighbours` with no data stands for the edges' own ids.
Rows group_edges(const Queue& queue, const Indices& keys, const Indices& neighbours,
                 std::int64_t rows, DType index_type);

struct Works {
  /// One for each work, and then one for each long row. See cuda/abi.h.
  Indices records;
  std::int64_t count = 0, long_rows = 0, pieces = 0;
  /// The most edges in one.
  std::int64_t widest = 0;
};

class Adjacency : public Rows {
 public:
  /// By `whole_rows` and the logarithm of the span. Adjacencies with equal offsets may share them.
  using Cuts = std::array<std::array<Lazy<Works>, 16>, 2>;

  Adjacency(Rows rows, std::int64_t columns,
            std::shared_ptr<const Cuts> cuts = std::make_shared<const Cuts>())
      : Rows(std::move(rows)), columns_(columns), cuts_(std::move(cuts)) {}

  [[nodiscard]] std::int64_t rows() const { return offsets.size - 1; }
  [[nodiscard]] std::int64_t columns() const { return columns_; }
  [[nodiscard]] std::int64_t edges() const { return neighbours.size; }

  /// Cut about every `span` rows and edges, a power of two. Like the next, built on first need.
  [[nodiscard]] const Works& works(const Queue& queue, std::int64_t span, bool whole_rows) const;
  /// For each neighbour, the positions that have it, in rising order, as its `neighbours`.
  [[nodiscard]] const Rows& positions(const Queue& queue) const;

 private:
  std::int64_t columns_;
  std::shared_ptr<const Cuts> cuts_;
  std::unique_ptr<Lazy<Rows>> positions_ = std::make_unique<Lazy<Rows>>();
};

}  // namespace tiga::cuda
