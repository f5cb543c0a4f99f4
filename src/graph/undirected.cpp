#include "graph/undirected.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>
#include <vector>

#include "support/error.h"

namespace tiga {
namespace {

constexpr std::int64_t kTaskRows = 1024;

template <typename Index>
std::span<const Index> row_of(const Adjacency& rows, std::int64_t node) {
  const Index* offsets = rows.offsets.as<Index>();
  const Index* all = rows.neighbours.as<Index>();
  return {all + offsets[node], all + offsets[node + 1]};
}

/// A row in rising order: itself if it is in order already, as most are, or else a sorted copy.
template <typename Index>
std::span<const Index> rising(const Adjacency& rows, std::int64_t node, std::vector<Index>& copy) {
  const std::span<const Index> row = row_of<Index>(rows, node);
  if (std::ranges::is_sorted(row)) return row;
  copy.assign(row.begin(), row.end());
  std::ranges::sort(copy);
  return copy;
}

template <typename Index>
Undirected merge_rows(const Adjacency& in, const Adjacency& out, const Workers& workers) {
  IndexBuffer offsets(in.rows + 1, DType::I64);
  auto* starts = offsets.as<std::int64_t>();
  // Each task writes where its rows would start if nothing were dropped, and is moved up later.
  const IndexBuffer spaced(2 * in.edges, in.offsets.dtype());
  const auto room_of = [&](std::int64_t node) {
    return spaced.as<Index>() + in.offsets[node] + out.offsets[node];
  };
  parallel_ranges(in.rows, kTaskRows, workers, [&](std::int64_t first, std::int64_t end) {
    std::vector<Index> sources;
    std::vector<Index> destinations;
    Index* row = room_of(first);
    for (std::int64_t node = first; node < end; ++node) {
      Index* last =
          std::ranges::set_union(rising(in, node, sources), rising(out, node, destinations), row)
              .out;
      last = std::remove(row, std::unique(row, last), node);
      starts[node + 1] = last - row;
      row = last;
    }
  });
  starts[0] = 0;
  std::partial_sum(starts, starts + offsets.size(), starts);
  IndexBuffer neighbours(starts[in.rows], DType::I64);
  parallel_ranges(in.rows, kTaskRows, workers, [&](std::int64_t first, std::int64_t end) {
    std::copy_n(room_of(first), starts[end] - starts[first],
                neighbours.as<std::int64_t>() + starts[first]);
  });
  return {std::move(offsets).freeze(), std::move(neighbours).freeze()};
}

/// Whether the rows are an Undirected's already. Where they are not, that mostly shows at once.
template <typename Index>
bool is_undirected(const Adjacency& rows, const Workers& workers) {
  std::atomic<bool> holds = true;
  std::atomic<std::int64_t> mirrored = 0;
  parallel_ranges(rows.rows, kTaskRows, workers, [&](std::int64_t first, std::int64_t end) {
    std::int64_t found = 0;
    for (std::int64_t node = first; node < end && holds; ++node) {
      Index previous = -1;
      for (const Index other : row_of<Index>(rows, node)) {
        if (std::exchange(previous, other) >= other) holds = false;
        if (other >= node) continue;
        if (!std::ranges::binary_search(row_of<Index>(rows, other), node)) holds = false;
        ++found;
      }
    }
    mirrored += found;
  });
  // The edges from lower nodes and their mirror images leave room for no other edge, nor a loop.
  return holds && 2 * mirrored == rows.edges;
}

IndexArray widened(const IndexArray& ids, const Workers& workers) {
  IndexBuffer wide(ids.size(), DType::I64);
  copy_indices(ids, wide, workers);
  return std::move(wide).freeze();
}

template <typename Index>
Undirected symmetrize_as(const Graph& graph, const Workers& workers) {
  const Adjacency& in = graph.by(Side::Dst, workers);
  if (is_undirected<Index>(in, workers)) {
    return {widened(in.offsets, workers), widened(in.neighbours, workers)};
  }
  return merge_rows<Index>(in, graph.by(Side::Src, workers), workers);
}

}  // namespace

Undirected symmetrize(const Graph& graph, const Workers& workers) {
  invariant(graph.num(Side::Src) == graph.num(Side::Dst), "only a square graph is symmetrised");
  return graph.index_type() == DType::I32 ? symmetrize_as<std::int32_t>(graph, workers)
                                          : symmetrize_as<std::int64_t>(graph, workers);
}

}  // namespace tiga
