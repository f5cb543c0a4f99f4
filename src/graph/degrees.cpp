#include "graph/degrees.h"

#include <algorithm>
#include <utility>

#include "support/buffer.h"

namespace tiga {
namespace {

/// Shared counters would need atomic additions, so each thread has its own. So many ids for each
/// counter repay clearing and adding them.
constexpr std::int64_t kIdsPerCounter = 4;

template <typename Index>
void count_into(Index* counts, std::span<const Index> ids, std::int64_t nodes,
                const Workers& workers) {
  const std::int64_t size = std::ssize(ids);
  const auto parts = std::clamp<std::int64_t>(size / std::max(nodes * kIdsPerCounter, kIndexGrain),
                                              1, std::max(workers.threads, 1));
  const Buffer buffer((parts - 1) * nodes, sizeof(Index), "counts of edges");
  auto* const others = reinterpret_cast<Index*>(buffer.data());
  parallel_for(parts, workers.threads, [&](std::int64_t part, int worker) {
    Index* const mine = part == 0 ? counts : others + ((part - 1) * nodes);
    std::fill_n(mine, nodes, 0);
    const std::int64_t end = (part + 1) * size / parts;
    for (std::int64_t first = part * size / parts; first < end; first += kIndexGrain) {
      if (worker == 0) workers.poll();
      for (const Index id : ids.subspan(first, std::min(kIndexGrain, end - first))) ++mine[id];
    }
  });
  for (std::int64_t part = 1; part < parts; ++part) {
    const Index* const other = others + ((part - 1) * nodes);
#pragma omp simd
    for (std::int64_t node = 0; node < nodes; ++node) counts[node] += other[node];
  }
}

}  // namespace

IndexArray row_lengths(const Adjacency& adjacency, const Workers& workers) {
  IndexBuffer lengths(adjacency.rows, adjacency.offsets.dtype());
  parallel_ranges(adjacency.rows, kIndexGrain, workers, [&](std::int64_t first, std::int64_t end) {
    lengths.visit([&]<typename Index>(Index* out) {
      const auto* offsets = adjacency.offsets.as<Index>();
      for (std::int64_t row = first; row < end; ++row) out[row] = offsets[row + 1] - offsets[row];
    });
  });
  return std::move(lengths).freeze();
}

IndexArray count_occurrences(IndexSpan ids, std::int64_t nodes, const Workers& workers) {
  IndexBuffer counts(nodes, ids.dtype());
  counts.visit([&]<typename Index>(Index* out) {
    count_into<Index>(out, {ids.as<Index>(), static_cast<std::size_t>(ids.size())}, nodes, workers);
  });
  return std::move(counts).freeze();
}

}  // namespace tiga
