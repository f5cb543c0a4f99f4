// A counting sort in two levels. One level would write every edge to a random place in memory, and
// need a counter for each row on each thread. Here edges are first dealt into a few buckets of
// consecutive rows, which is sequential writing, and each bucket is then sorted within the cache.
#include "graph/group.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "support/arithmetic.h"

namespace tiga {
namespace {

/// A row's number within its bucket.
using LocalRow = std::uint16_t;
using LocalRows = LocalRow[];  // NOLINT(modernize-avoid-c-arrays): a vector would be zeroed first

/// Dealing writes three streams a bucket; with more buckets their ends fall out of the fast caches.
constexpr std::int64_t kMaxBuckets = 256;
/// Below this a bucket is not worth a task.
constexpr std::int64_t kMinBucketEdges = 4096;
/// A block's edges for each of its counters, at least: it keeps the counters small beside the
/// edges.
constexpr std::int64_t kEdgesPerCounter = 64;

/// The base-two logarithm of the rows in a bucket.
int bucket_shift(std::int64_t rows, std::int64_t edges) {
  const auto buckets = std::clamp<std::int64_t>(edges / kMinBucketEdges, 1, kMaxBuckets);
  const auto last_local_row = static_cast<std::uint64_t>(ceil_div(rows, buckets) - 1);
  return std::min(static_cast<int>(std::bit_width(last_local_row)),
                  std::numeric_limits<LocalRow>::digits);
}

template <typename Index>
class BucketSort {
 public:
  BucketSort(IndexSpan keys, std::int64_t rows, DType index_type)
      : keys_(keys),
        rows_(rows),
        shift_(bucket_shift(rows, keys.size())),
        buckets_(ceil_div(rows, std::int64_t{1} << shift_)),
        block_edges_(std::max(kIndexGrain, buckets_ * kEdgesPerCounter)),
        cursors_(ceil_div(keys.size(), block_edges_) * buckets_),
        bucket_starts_(buckets_ + 1),
        local_rows_(std::make_unique_for_overwrite<LocalRows>(keys.size())),
        offsets_(rows + 1, index_type),
        neighbours_(keys.size(), index_type),
        edge_ids_(keys.size(), index_type) {}

  Adjacency run(IndexSpan neighbours, const Workers& workers) && {
    const std::int64_t edges = keys_.size();
    parallel_ranges(edges, block_edges_, workers, [&](std::int64_t first, std::int64_t end) {
      keys_.visit([&](const auto* keys) { count(keys, first, end); });
    });
    place_blocks();
    parallel_ranges(edges, block_edges_, workers, [&](std::int64_t first, std::int64_t end) {
      keys_.visit([&](const auto* keys) {
        neighbours.visit([&](const auto* others) { deal(keys, others, first, end); });
      });
    });
    std::vector<Scratch> scratch(std::max(workers.threads, 1));
    parallel_for(buckets_, workers,
                 [&](std::int64_t bucket, int worker) { sort_bucket(bucket, scratch[worker]); });
    offsets_.as<Index>()[rows_] = static_cast<Index>(edges);
    return make_adjacency(std::move(offsets_).freeze(), std::move(neighbours_).freeze(),
                          std::move(edge_ids_).freeze());
  }

 private:
  struct Scratch {
    std::vector<Index> cursors;
    std::vector<Index> neighbours;
    std::vector<Index> edge_ids;
  };

  Index* block_cursors(std::int64_t first_edge) {
    return cursors_.data() + first_edge / block_edges_ * buckets_;
  }

  template <typename Key>
  void count(const Key* keys, std::int64_t first, std::int64_t end) {
    Index* counts = block_cursors(first);
    const int shift = shift_;
    for (std::int64_t edge = first; edge < end; ++edge) ++counts[keys[edge] >> shift];
  }

  /// Turns counts into positions. Within a bucket blocks keep their order, so the sort is stable.
  void place_blocks() {
    Index position = 0;
    for (std::int64_t bucket = 0; bucket < buckets_; ++bucket) {
      for (std::int64_t slot = bucket; slot < std::ssize(cursors_); slot += buckets_) {
        position += std::exchange(cursors_[slot], position);
      }
      bucket_starts_[bucket + 1] = position;
    }
  }

  template <typename Key, typename Other>
  void deal(const Key* keys, const Other* others, std::int64_t first, std::int64_t end) {
    Index* cursors = block_cursors(first);
    LocalRow* local_rows = local_rows_.get();
    auto* neighbours = neighbours_.as<Index>();
    auto* edge_ids = edge_ids_.as<Index>();
    const int shift = shift_;
    const Key mask = (Key{1} << shift) - 1;
    for (std::int64_t edge = first; edge < end; ++edge) {
      const Key key = keys[edge];
      const Index position = cursors[key >> shift]++;
      local_rows[position] = static_cast<LocalRow>(key & mask);
      neighbours[position] = static_cast<Index>(others[edge]);
      edge_ids[position] = static_cast<Index>(edge);
    }
  }

  void sort_bucket(std::int64_t bucket, Scratch& scratch) {
    const std::int64_t first_row = bucket << shift_;
    const Index first = bucket_starts_[bucket];
    const Index size = bucket_starts_[bucket + 1] - first;
    const LocalRow* local_rows = local_rows_.get() + first;
    auto* neighbours = neighbours_.as<Index>();
    auto* edge_ids = edge_ids_.as<Index>();

    std::vector<Index>& cursors = scratch.cursors;
    cursors.assign(std::min(rows_ - first_row, std::int64_t{1} << shift_), 0);
    for (Index item = 0; item < size; ++item) ++cursors[local_rows[item]];
    Index position = first;
    for (Index& cursor : cursors) position += std::exchange(cursor, position);
    std::ranges::copy(cursors, offsets_.as<Index>() + first_row);

    scratch.neighbours.assign(neighbours + first, neighbours + first + size);
    scratch.edge_ids.assign(edge_ids + first, edge_ids + first + size);
    for (Index item = 0; item < size; ++item) {
      const Index target = cursors[local_rows[item]]++;
      neighbours[target] = scratch.neighbours[item];
      edge_ids[target] = scratch.edge_ids[item];
    }
  }

  IndexSpan keys_;
  std::int64_t rows_;
  int shift_;
  std::int64_t buckets_;
  std::int64_t block_edges_;
  std::vector<Index> cursors_;  // for each block of edges, one for each bucket
  std::vector<Index> bucket_starts_;
  std::unique_ptr<LocalRows> local_rows_;
  IndexBuffer offsets_;
  IndexBuffer neighbours_;
  IndexBuffer edge_ids_;
};

bool is_sorted(IndexSpan keys, const Workers& workers) {
  std::atomic<bool> sorted = true;
  parallel_ranges(keys.size() - 1, kIndexGrain, workers, [&](std::int64_t first, std::int64_t end) {
    const auto in_order = [&](const auto* ids) {
      return std::is_sorted(ids + first, ids + end + 1);
    };
    if (sorted && !keys.visit(in_order)) sorted = false;
  });
  return sorted;
}

}  // namespace

// No branch depends on the length of a row: the last edge of each leaves its end, and rows with no
// edges then take the end of the one before.
IndexArray find_row_starts(IndexSpan keys, std::int64_t rows, DType index_type,
                           const Workers& workers) {
  IndexBuffer offsets(rows + 1, index_type);
  offsets.visit([&]<typename Index>(Index* starts) {
    starts[0] = 0;
    Index* const ends = starts + 1;
    parallel_ranges(rows, kChunkWork, workers, [&](std::int64_t first, std::int64_t end) {
      keys.visit([=](const auto* ids) {
        const std::int64_t first_edge = std::lower_bound(ids, ids + keys.size(), first) - ids;
        const std::int64_t end_edge = std::lower_bound(ids, ids + keys.size(), end) - ids;
        std::fill(ends + first, ends + end, 0);
#pragma GCC unroll 4
        for (std::int64_t edge = first_edge; edge < end_edge; ++edge) {
          ends[ids[edge]] = static_cast<Index>(edge + 1);
        }
        auto reached = static_cast<Index>(first_edge);
        for (Index* row = ends + first; row < ends + end; ++row) {
          *row = reached = std::max(reached, *row);
        }
      });
    });
  });
  return std::move(offsets).freeze();
}

Adjacency group_edges(IndexSpan keys, IndexSpan neighbours, std::int64_t rows, DType index_type,
                      const Workers& workers) {
  if (is_sorted(keys, workers)) {
    IndexBuffer copy(neighbours.size(), index_type);
    copy_indices(neighbours, copy, workers);
    return make_adjacency(find_row_starts(keys, rows, index_type, workers),
                          std::move(copy).freeze());
  }
  if (index_type == DType::I32) {
    return BucketSort<std::int32_t>(keys, rows, index_type).run(neighbours, workers);
  }
  return BucketSort<std::int64_t>(keys, rows, index_type).run(neighbours, workers);
}

}  // namespace tiga
