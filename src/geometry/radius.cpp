// Queries are searched in the order of their tree, and their rows are then copied to the order of
// their ids. That is quicker than counting the edges with one search and listing them with another.
#include <atomic>
#include <bit>
#include <cstring>
#include <limits>

#include "geometry/nearby.h"
#include "geometry/point_set.h"
#include "geometry/rows.h"
#include "geometry/search.h"
#include "support/memory.h"

namespace tiga::geometry {
namespace {

constexpr std::uint32_t kNoSlot = std::numeric_limits<std::uint32_t>::max();
/// Rows are written far apart, so their lines are asked for this many rows ahead.
constexpr std::int64_t kRowsAhead = 8;

/// The lines of a row of the usual length. GCC drops a call of a function that only prefetches.
[[gnu::always_inline]] inline void prefetch(const void* row) {
#pragma GCC unroll 3
  for (int line = 0; line < 3; ++line)
    __builtin_prefetch(static_cast<const std::byte*>(row) + line * kIndexAlignment, 1);
}

/// One thread's rows, in blocks that never move.
class Arena {
 public:
  /// Room for a row of up to `size`, of which `keep` then keeps some.
  std::uint32_t* reserve(std::int64_t size) {
    if (end_ - next_ < size) {
      block_size_ = std::min(8 * block_size_, kLargestBlock);
      const std::int64_t length = std::max(block_size_, 4 * size);
      next_ = blocks_.emplace_back(length).data();
      end_ = next_ + length;
    }
    return next_;
  }
  void keep(std::int64_t size) { next_ += size; }

 private:
  static constexpr std::int64_t kLargestBlock = std::int64_t{1} << 21;

  std::vector<Array<std::uint32_t>> blocks_;
  std::int64_t block_size_ = 4096;
  std::uint32_t* next_ = nullptr;
  std::uint32_t* end_ = nullptr;
};

struct alignas(kIndexAlignment) Worker {
  Nearby nearby;
  Arena arena;
};

class Search {
 public:
  Search(const Problem& problem, const Lattice& lattice, double cutoff, const Room& room,
         const Workers& workers)
      : problem_(problem),
        lattice_(lattice),
        room_(room),
        workers_(workers),
        limit_(lattice.limits(cutoff).first),
        certain_(lattice.limits(cutoff).second),
        candidates_(problem.candidates, problem.members, lattice, Reach::Cutoff, room, workers),
        queries_(problem.queries == problem.candidates
                     ? candidates_
                     : own_queries_.emplace(problem.queries, problem.members, lattice, Reach::Cell,
                                            room, workers)),
        degrees_(problem),
        found_(queries_.slots()),
        is_shifted_(queries_.slots()) {}

  Neighbours run() {
    estimate_edges();
    if (problem_.exclude_self && own_queries_) find_selves();
    std::vector<Worker> team(std::max(workers_.threads, 1), {Nearby(candidates_.tree)});
    const std::vector<Leaf>& leaves = queries_.tree.leaves;
    const std::int64_t grain = leaves_per_task(problem_);
    const auto search_some = [&](std::int64_t task, int worker) {
      const auto end = std::min((task + 1) * grain, std::ssize(leaves));
      std::int64_t edges = 0;
      for (std::int64_t leaf = task * grain; leaf < end; ++leaf)
        edges += search(leaves[leaf], team[worker]);
      room_.require_edges(static_cast<double>(edges_ += edges), edge_bytes());
    };
    parallel_for(ceil_div(std::ssize(leaves), grain), workers_, search_some);
    return write_rows();
  }

  /// Whether wrapping may have decided an edge.
  [[nodiscard]] bool is_uncertain() const { return is_uncertain_; }

 private:
  [[nodiscard]] std::int64_t edge_bytes() const { return 12 + lattice_.shift_bytes(); }

  void estimate_edges() const {
    const auto queries = static_cast<double>(problem_.queries.count);
    if (room_.holds(queries * static_cast<double>(candidates_.slots()), edge_bytes())) return;
    std::vector<std::uint32_t> homes;
    for (std::int64_t slot = 0; slot < queries_.slots(); ++slot) {
      if (queries_.is_home(slot)) homes.push_back(slot);
    }
    const std::int64_t samples = std::min(kSampledQueries, std::ssize(homes));
    Nearby nearby(candidates_.tree);
    std::vector<double> box(2 * problem_.queries.dims);
    double sum = 0;
    for (std::int64_t taken = 1; taken <= samples; ++taken) {
      // A prime stride, so that the first few are spread out too. They may settle it already.
      const std::int64_t slot = homes[taken * 7919 % samples * std::ssize(homes) / samples];
      find_box(queries_.tree.columns, slot, slot + 1, box.data());
      const std::int64_t member = problem_.queries.member(queries_.ids[slot]);
      sum += static_cast<double>(nearby.find(member, box.data(), limit_));
      if (!room_.holds(sum * queries / static_cast<double>(samples), edge_bytes()))
        room_.require_edges(sum * queries / static_cast<double>(taken), edge_bytes());
      workers_.poll();
    }
  }

  /// For each query, the candidate that has its id and that it reaches with no shift.
  void find_selves() {
    const std::int64_t count = problem_.queries.count;
    std::vector<std::uint32_t> slot_of(count);
    for (std::int64_t query = 0; query < count; ++query) slot_of[queries_.ids[query]] = query;
    selves_.assign(count, kNoSlot);
    for (std::int64_t slot = 0; slot < candidates_.slots(); ++slot) {
      const std::int64_t id = candidates_.ids[slot];
      if (id < count && candidates_.is_same(slot, queries_, slot_of[id]))
        selves_[slot_of[id]] = slot;
    }
  }

  [[nodiscard]] std::uint32_t self_of(std::int64_t query) const {
    if (!problem_.exclude_self) return kNoSlot;
    return own_queries_ ? selves_[query] : query;
  }

  std::int64_t search(const Leaf& leaf, Worker& worker) {
    const Node& node = queries_.tree.nodes[leaf.node];
    std::fill(&is_shifted_[node.first], &is_shifted_[node.end], false);
    std::uint32_t query = node.first;
    while (query < node.end && !queries_.is_home(query)) ++query;
    if (query == node.end) return 0;
    const std::int64_t count =
        worker.nearby.find(leaf.member, queries_.tree.box(leaf.node), limit_);
    worker.nearby.gather();
    std::int64_t edges = 0;
    for (; query < node.end; ++query) {
      if (!queries_.is_home(query)) continue;
      __builtin_prefetch(&degrees_[queries_.ids[query]], 1);
      std::uint32_t* row = found_[query] = worker.arena.reserve(count + kPickPadding);
      double farthest = 0;
      const std::int64_t degree = worker.nearby.list(queries_.tree, query, self_of(query), row,
                                                     certain_ < limit_ ? &farthest : nullptr);
      if (farthest > certain_) is_uncertain_ = true;
      if (!lattice_.empty()) is_shifted_[query] = has_shifts(query, std::span(row, degree));
      worker.arena.keep(degree);
      edges += degrees_[queries_.ids[query]] = degree;
    }
    return edges;
  }

  /// False only if every shift of the row is zero, as it is away from the faces of a large cell.
  [[nodiscard]] bool has_shifts(std::int64_t query, std::span<const std::uint32_t> slots) const {
    if (lattice_.shift_type() == DType::I32) return true;
    const std::uint64_t* offsets = candidates_.offset(0);
    const std::uint64_t own = *queries_.offset(query);
    return std::ranges::any_of(slots, [&](std::uint32_t slot) { return offsets[slot] != own; });
  }

  template <typename Index>
  void write_row(std::int64_t query, std::span<const std::uint32_t> slots, Index* neighbours,
                 std::byte* shifts) const {
    const std::uint32_t* ids = candidates_.ids.data();
    const std::uint64_t* own = queries_.offset(query);
    if (!is_shifted_[query] || lattice_.shift_type() == DType::I32) {
      std::ranges::transform(slots, neighbours, [ids](std::uint32_t slot) { return ids[slot]; });
      if (!is_shifted_[query]) return;
      auto* next = reinterpret_cast<std::int32_t*>(shifts);
      for (const std::int64_t slot : slots) {
        next = std::transform(candidates_.offset(slot), candidates_.offset(slot + 1), own, next,
                              std::minus<>());
      }
      return;
    }
    // With 128 added to each byte, none borrows from the next.
    static_assert(std::endian::native == std::endian::little);
    constexpr std::uint64_t kBias = 0x8080808080808080;
    const std::uint64_t base = kBias - *own;
    const std::uint64_t* offsets = candidates_.offset(0);
    const std::int64_t dims = problem_.queries.dims;
    const auto write = [&](std::int64_t edge) {
      neighbours[edge] = static_cast<Index>(ids[slots[edge]]);
      return (offsets[slots[edge]] + base) ^ kBias;
    };
    // A whole word at a time, while later edges are there to overwrite what is too much.
    std::int64_t edge = 0;
    for (; (std::ssize(slots) - edge) * dims >= 8; ++edge) {
      const std::uint64_t shift = write(edge);
      std::memcpy(shifts + edge * dims, &shift, sizeof(shift));
    }
    for (; edge < std::ssize(slots); ++edge) {
      const std::uint64_t shift = write(edge);
      for (std::int64_t axis = 0; axis < dims; ++axis)
        shifts[edge * dims + axis] = static_cast<std::byte>(shift >> 8 * axis);
    }
  }

  template <typename Index>
  void write_some(std::int64_t first, std::int64_t end, const Index* starts, Index* neighbours,
                  std::byte* shifts) const {
    const std::uint32_t* rows = queries_.ids.data();
    const std::int64_t shift_bytes = lattice_.shift_bytes();
    for (std::int64_t query = first; query < end; ++query) {
      if (query + 2 * kRowsAhead < end && queries_.is_home(query + kRowsAhead)) {
        __builtin_prefetch(starts + rows[query + 2 * kRowsAhead]);
        const std::int64_t ahead = starts[rows[query + kRowsAhead]];
        prefetch(neighbours + ahead);
        if (is_shifted_[query + kRowsAhead]) prefetch(shifts + ahead * shift_bytes);
        prefetch(found_[query + kRowsAhead]);
      }
      if (!queries_.is_home(query)) continue;
      const std::int64_t start = starts[rows[query]];
      write_row(query, std::span(found_[query], starts[rows[query] + 1] - start),
                neighbours + start, shifts + start * shift_bytes);
    }
  }

  [[nodiscard]] Neighbours write_rows() const {
    Rows rows(problem_, degrees_);
    IndexBuffer shifts = words_for(rows.edges * lattice_.shift_bytes());
    // Zeros in one sweep cost less than a miss of the cache for each row.
    parallel_ranges(shifts.size(), kIndexGrain, workers_,
                    [&](std::int64_t first, std::int64_t end) {
                      std::fill_n(shifts.as<std::int64_t>() + first, end - first, 0);
                    });
    const auto write = [&](std::int64_t first, std::int64_t end) {
      rows.offsets.visit([&]<typename Index>(const Index* starts) {
        write_some(first, end, starts, rows.neighbours.as<Index>(), shifts.as<std::byte>());
      });
    };
    parallel_ranges(queries_.slots(), kSlotGrain, workers_, write);
    return {std::move(rows).finish(), std::move(shifts), lattice_.shift_type()};
  }

  const Problem& problem_;
  const Lattice& lattice_;
  const Room& room_;
  const Workers& workers_;
  double limit_, certain_;
  PointSet candidates_;
  std::optional<PointSet> own_queries_;
  const PointSet& queries_;
  std::vector<std::uint32_t> selves_;
  Degrees degrees_;
  /// For each query's slot, the slots of its neighbours.
  Array<std::uint32_t*> found_;
  Array<bool> is_shifted_;
  std::atomic<std::int64_t> edges_ = 0;
  std::atomic<bool> is_uncertain_ = false;
};

}  // namespace

Neighbours radius(const Problem& problem, const Cells& cells, double cutoff,
                  const Workers& workers) {
  require_size(problem);
  const Room room{physical_memory(), "cutoff", cutoff};
  const Lattice lattice(cells, problem, cutoff, room);
  Search search(problem, lattice, cutoff, room, workers);
  Neighbours found = search.run();
  if (!search.is_uncertain()) return found;
  return within(found.graph, found.shifts.data(), found.shift_type, problem, cells, cutoff,
                workers);
}

}  // namespace tiga::geometry
