#include "cpu/launch_walk.h"

#include <algorithm>
#include <bit>

#include "cpu/launch.h"
#include "support/arithmetic.h"
#include "support/buffer.h"

namespace tiga::cpu {
namespace {

/// Edges in one call of the kernel, and rows likewise.
constexpr std::int64_t kBatch = 8192;
/// Tasks for each thread, where any thread may take any edges or rows.
constexpr std::int64_t kWalksPerThread = 8;

/// A copy has at least this many edges for each row, which repays clearing and merging it.
constexpr std::int64_t kEdgesPerRow = 8;
/// And this many in all, which repays a thread.
constexpr std::int64_t kEdgesPerCopy = 32768;
constexpr std::int64_t kMostWalkCopies = 64;
/// Larger results fall out of the caches, and would fall further for every copy.
constexpr std::int64_t kMostCopyBytes = std::int64_t{2} << 20;

struct Range {
  std::int64_t first = 0, end = 0;
};

Range part_of(std::int64_t count, std::int64_t part, std::int64_t parts) {
  return {part * count / parts, (part + 1) * count / parts};
}

/// Lists the edges of `edges` whose row is in `rows`, with no branch that depends on the index.
template <typename Index>
std::int64_t pick(const Index* index, Range edges, Range rows, Index* picked_rows, Index* ids) {
  const auto span = static_cast<std::uint64_t>(rows.end - rows.first);
  std::int64_t count = 0;
  for (std::int64_t edge = edges.first; edge < edges.end; ++edge) {
    const Index row = index[edge];
    picked_rows[count] = row;
    ids[count] = static_cast<Index>(edge);
    count += static_cast<std::uint64_t>(row - rows.first) < span ? 1 : 0;
  }
  // Kernels read ahead.
  std::fill_n(picked_rows + count, kIndexPadding, 0);
  std::fill_n(ids + count, kIndexPadding, 0);
  return count;
}

class Walker {
 public:
  Walker(const Walk& walk, const Workers& workers)
      : walk_(walk),
        needs_(*walk.needs),
        workers_(workers),
        index_(walk.graph->index()),
        rows_(walk.graph->num(Side::Dst)),
        arguments_{.slots = walk.slots.data(),
                   .neighbours = index_.data(),
                   .edge_ids = index_.data(),
                   .is_local = walk.graph->is_sorted() ? 1 : 0,
                   .others = rows_},
        worker_bytes_(needs_.scratch +
                      round_up(needs_.edge_scratch * needs_.capacity, kAlignment)) {
    if (is_worth_threads(needs_.cost * static_cast<ir::Cost>(rows_ + index_.size())))
      threads_ = std::max(workers.threads, 1);
    if (!needs_.partials.empty()) copies_ = std::ssize(walk.partials) / std::ssize(needs_.partials);
    scratch_ = Buffer(threads_, worker_bytes_, "a kernel's scratch memory");
  }

  void run() const {
    if (needs_.partials.empty()) {
      share(index_.size(), [&](Range edges, int worker) { walk(edges, 0, worker); });
    } else if (copies_ > 1 || threads_ == 1 || index_.size() < kEdgesPerCopy) {
      parallel_for(copies_, threads_, [&](std::int64_t copy, int worker) {
        clear({0, rows_}, copy, worker);
        walk(part_of(index_.size(), copy, copies_), copy, worker);
      });
    } else {
      parallel_for(threads_, threads_, [&](std::int64_t owner, int worker) {
        walk_owned(part_of(rows_, owner, threads_), worker);
      });
    }
    share(rows_, [&](Range rows, int worker) {
      in_batches(rows, worker, [&](Range batch) {
        call(arguments_, {.first_row = batch.first, .end_row = batch.end, .end_piece = copies_}, 0,
             worker);
      });
    });
  }

 private:
  /// Tasks that run at once are far apart, so that they do not fault on the same fresh huge page.
  void share(std::int64_t count, FunctionRef<void(Range, int worker)> body) const {
    if (threads_ == 1) return body({0, count}, 0);
    const std::int64_t tasks = threads_ * kWalksPerThread;
    parallel_for(tasks, threads_, [&](std::int64_t turn, int worker) {
      body(part_of(count, (turn % threads_ * kWalksPerThread) + (turn / threads_), tasks), worker);
    });
  }

  void in_batches(Range range, int worker, FunctionRef<void(Range)> body) const {
    for (std::int64_t first = range.first; first < range.end; first += kBatch) {
      if (worker == 0 && first > range.first) workers_.poll();
      body({first, std::min(first + kBatch, range.end)});
    }
  }

  void clear(Range rows, std::int64_t copy, int worker) const {
    in_batches(rows, worker, [&](Range batch) {
      call(arguments_, {.first_cleared = batch.first, .end_cleared = batch.end}, copy, worker);
    });
  }

  void walk(Range edges, std::int64_t copy, int worker) const {
    in_batches(edges, worker, [&](Range batch) {
      call(arguments_, {.first_edge = batch.first, .end_edge = batch.end}, copy, worker);
    });
  }

  void walk_owned(Range rows, int worker) const {
    clear(rows, 0, worker);
    const IndexBuffer picked_rows(kBatch, index_.dtype());
    const IndexBuffer ids(kBatch, index_.dtype());
    const Arguments picked{.slots = walk_.slots.data(),
                           .neighbours = picked_rows.data(),
                           .edge_ids = ids.data(),
                           .id_use = static_cast<int>(kernel::EdgeIds::Stored)};
    in_batches({0, index_.size()}, worker, [&](Range batch) {
      const std::int64_t count = index_.visit([&]<typename Index>(const Index* index) {
        return pick(index, batch, rows, picked_rows.as<Index>(), ids.as<Index>());
      });
      call(picked, {.end_edge = count}, 0, worker);
    });
  }

  void call(const Arguments& arguments, Work work, std::int64_t copy, int worker) const {
    work.scratch = scratch_.data() + (worker * worker_bytes_);
    work.edge_scratch = work.scratch + needs_.scratch;
    work.partials = walk_.partials.data() + (copy * std::ssize(needs_.partials));
    call_kernel(walk_.entry, arguments, work);
  }

  const Walk& walk_;
  const Needs& needs_;
  const Workers& workers_;
  const IndexArray& index_;
  std::int64_t rows_;
  Arguments arguments_;
  std::int64_t worker_bytes_;
  int threads_ = 1;
  std::int64_t copies_ = 1;
  Buffer scratch_;
};

}  // namespace

std::int64_t copies_for(const Needs& needs, const IndexGraph& graph) {
  if (graph.num_edges() < 2 * kEdgesPerCopy) return 1;
  const std::int64_t rows = graph.num(Side::Dst);
  std::int64_t row_bytes = 0;
  for (const PartialArray& array : needs.partials) row_bytes += array.row_bytes;
  if (row_bytes > kMostCopyBytes / rows) return 1;
  const std::int64_t repaid = graph.num_edges() / std::max(rows * kEdgesPerRow, kEdgesPerCopy);
  return static_cast<std::int64_t>(
      std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(repaid, 1, kMostWalkCopies)));
}

void launch(const Walk& walk, const Workers& workers) { Walker(walk, workers).run(); }

}  // namespace tiga::cpu
