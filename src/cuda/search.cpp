#include "cuda/search.h"

#include <optional>

#include "cuda/indices.h"
#include "cuda/tree.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace tiga::cuda {
namespace {

using geometry::Points;
using geometry::Problem;
using geometry::Room;

// These three are as in sources/search.cu.
struct Search {
  Tree::View queries, candidates;
  const void* members;
  std::int64_t exclude_self;
};

struct Shifts {
  const void* data;
  std::int64_t is_wide, width;
};

struct Listed {
  Points queries, candidates;
  Table::View cells;
  Queue::Ids offsets, neighbours;
  Shifts shifts;
};

/// A graph that is made in two passes: one that writes `degrees()`, and one that lists the edges.
class Result {
 public:
  Result(const Queue& queue, const Problem& problem)
      : queue_(queue), problem_(problem), ends_(zeros(queue, problem.queries.count + 1)) {}

  [[nodiscard]] void* degrees() const { return part_of(ends_, 1, ends_.size - 1).data; }

  /// `edge_bytes` is what an edge needs beside its neighbour.
  const Rows& allocate(const Room& room, std::int64_t edge_bytes) {
    queue_.host().prefix_sum(ends_);
    const std::int64_t edges = DeviceIds(queue_, ends_).at(ends_.size - 1);
    const DType dtype = narrowest_index_type({problem_.candidates.count, ends_.size - 1, edges});
    room.require_edges(static_cast<double>(edges), size_of(dtype) + edge_bytes);
    rows_ = {copy_as(queue_, ends_, dtype), queue_.indices(edges, dtype)};
    return rows_;
  }

  Graph finish() {
    queue_.wait(kBuilding);
    return {std::move(rows_), problem_.candidates.count};
  }

  /// Launches the kernel that lists the edges and their shifts, after the `first` arguments.
  Neighbours list(const char* kernel, const Room& room, DType shift_type, std::int64_t width,
                  const auto&... first) {
    const std::int64_t bytes = width * size_of(shift_type);
    const Rows& rows = allocate(room, bytes);
    Indices shifts = words(queue_, ceil_div(rows.neighbours.size * bytes, 8));
    queue_.launch(Utility::Search, kernel, queue_.grid_for(problem_.queries.count), first...,
                  rows.offsets, rows.neighbours,
                  Shifts{shifts.data, shift_type == DType::I32 ? 1 : 0, width});
    return {finish(), std::move(shifts), shift_type};
  }

 private:
  const Queue& queue_;
  const Problem& problem_;
  Indices ends_;
  Rows rows_;
};

/// Counting every edge of a mistaken cutoff would take minutes. Up to this many pairs it is quick.
constexpr double kCountedPairs = 1e10;

void estimate_edges(const Queue& queue, const Search& search, double limit, const Room& room,
                    std::int64_t edge_bytes) {
  const auto queries = static_cast<double>(search.queries.count);
  if (queries * static_cast<double>(search.candidates.count) <= kCountedPairs) return;
  const std::int64_t samples = std::min(geometry::kSampledQueries, search.queries.count);
  const Indices total = zeros(queue, 1);
  queue.launch(Utility::Search, "sample_within", queue.grid_for(samples), search, limit, samples,
               total.data);
  const auto sum = static_cast<double>(DeviceIds(queue, total).at(0));
  room.require_edges(sum * queries / static_cast<double>(samples), edge_bytes);
}

}  // namespace

Neighbours radius(const Queue& queue, const Problem& problem, const geometry::Cells& cells,
                  double cutoff) {
  queue.refuse_capture(kBuilding);
  geometry::require_size(problem);
  const Room room{queue.device().context().memory(), "cutoff", cutoff};
  const geometry::Lattice lattice(cells, problem, cutoff, room);
  const Tree candidates(queue, problem.candidates, problem.members, &lattice, false, room);
  std::optional<Tree> own;
  const Tree& queries =
      lattice.empty() && problem.queries == problem.candidates
          ? candidates
          : own.emplace(queue, problem.queries, problem.members, &lattice, true, room);
  const Search search{queries.view(), candidates.view(), problem.queries.members,
                      problem.exclude_self ? 1 : 0};
  const auto [limit, certain] = lattice.limits(cutoff);
  estimate_edges(queue, search, limit, room, 4 + lattice.shift_bytes());

  Result result(queue, problem);
  const Indices is_uncertain = zeros(queue, 1);
  queue.launch(Utility::Search, "count_within", queue.grid_for(problem.queries.count), search,
               limit, certain, result.degrees(), is_uncertain.data);
  Neighbours found = result.list("list_within", room, lattice.shift_type(),
                                 lattice.empty() ? 0 : problem.queries.dims, search, limit);
  if (lattice.empty() || DeviceIds(queue, is_uncertain).at(0) == 0) return found;
  return within(queue, found.graph, found.shifts.data, found.shift_type, problem, cells, cutoff);
}

Neighbours within(const Queue& queue, const Graph& graph, const void* shifts, DType shift_type,
                  const Problem& problem, const geometry::Cells& cells, double cutoff) {
  queue.refuse_capture(kBuilding);
  const Adjacency& given = graph.by(Side::Dst, queue);
  invariant(given.edge_ids.data == nullptr && given.rows() == problem.queries.count &&
                given.columns() == problem.candidates.count,
            "the edges are those of a search among as many points");
  const std::int64_t width = cells.rows.empty() ? 0 : problem.queries.dims;
  const Table table(queue, cells.rows, width * width);
  const Listed listed{problem.queries,
                      problem.candidates,
                      table.view(),
                      Queue::passed(given.offsets),
                      Queue::passed(given.neighbours),
                      {shifts, shift_type == DType::I32 ? 1 : 0, width}};
  const double limit = geometry::squared_limit(cutoff);
  Result result(queue, problem);
  queue.launch(Utility::Search, "count_listed", queue.grid_for(problem.queries.count), listed,
               limit, result.degrees());
  const Room room{queue.device().context().memory(), "cutoff", cutoff};
  return result.list("copy_listed", room, shift_type, width, listed, limit);
}

Graph nearest(const Queue& queue, const Problem& problem, std::int64_t k) {
  queue.refuse_capture(kBuilding);
  geometry::require_size(problem);
  const Tree candidates(queue, problem.candidates, problem.members);
  std::optional<Tree> own;
  const Tree& queries = problem.queries == problem.candidates
                            ? candidates
                            : own.emplace(queue, problem.queries, problem.members);
  const Grid grid = queue.grid_for(problem.queries.count);
  Result result(queue, problem);
  queue.launch(Utility::Search, "count_nearest", grid, problem.queries, problem.candidates,
               candidates.view().starts, problem.exclude_self, k, result.degrees());
  const Room room{queue.device().context().memory(), "k", static_cast<double>(k)};
  const Rows& rows = result.allocate(room, sizeof(double));
  const Search search{queries.view(), candidates.view(), problem.queries.members,
                      problem.exclude_self ? 1 : 0};
  queue.launch(Utility::Search, "list_nearest", grid, search, rows.offsets, rows.neighbours,
               words(queue, rows.neighbours.size).data);
  return result.finish();
}

}  // namespace tiga::cuda
