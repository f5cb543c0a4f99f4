#include "graph/adjacency.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "support/arithmetic.h"
#include "support/error.h"

namespace tiga {
namespace {

/// The end of the shortest run of rows from `first` that has kChunkWork of work, or of all the
/// rest.
std::int64_t end_of_run(const Adjacency& adjacency, std::int64_t first) {
  const std::int64_t goal = adjacency.offsets[first] + first + kChunkWork;
  const std::int64_t limit = std::min(adjacency.rows, first + kChunkWork);
  return adjacency.offsets.visit([&](const auto* offsets) -> std::int64_t {
    const auto short_of_goal = [&](const auto& offset) {
      return offset + (&offset - offsets) < goal;
    };
    return std::partition_point(offsets + first + 1, offsets + limit, short_of_goal) - offsets;
  });
}

void add_pieces(Adjacency& adjacency, std::int64_t row) {
  const std::int64_t first_piece = adjacency.num_pieces();
  const std::int64_t degree = adjacency.degree(row);
  const std::int64_t pieces = ceil_div(degree, kChunkWork);
  std::int64_t position = adjacency.offsets[row];
  for (std::int64_t piece = 0; piece < pieces; ++piece) {
    const std::int64_t size = degree / pieces + (piece < degree % pieces ? 1 : 0);
    adjacency.chunks.push_back({row, row + 1, position, position + size, first_piece + piece});
    position += size;
  }
  adjacency.long_rows.push_back({row, first_piece, first_piece + pieces});
}

void add_chunks(Adjacency& adjacency) {
  for (std::int64_t first = 0; first < adjacency.rows;) {
    const std::int64_t end = end_of_run(adjacency, first);
    // A long row completes a run by itself, so it can only be the last of one.
    const bool ends_long = adjacency.degree(end - 1) > 2 * kChunkWork;
    const std::int64_t whole = ends_long ? end - 1 : end;
    if (whole > first) {
      adjacency.chunks.push_back(
          {first, whole, adjacency.offsets[first], adjacency.offsets[whole]});
    }
    if (ends_long) add_pieces(adjacency, whole);
    first = end;
  }
}

/// Judged on the middle of the adjacency, with a table of about as many nodes as a cache holds.
bool is_local(const Adjacency& adjacency) {
  constexpr std::int64_t kSample = 8192;
  constexpr std::size_t kRemembered = 509;
  constexpr std::int64_t kEdgesPerMiss = 16;
  const std::int64_t count = std::min(adjacency.edges, kSample);
  const std::int64_t first = (adjacency.edges - count) / 2;
  std::array<std::int64_t, kRemembered> recent{};
  const auto is_recent = [&](std::size_t node) {
    return std::cmp_equal(recent[node % kRemembered], node);
  };
  std::int64_t misses = 0;
  for (std::int64_t position = first; position < first + count; ++position) {
    const std::int64_t node = adjacency.neighbours[position];
    misses += is_recent(node) || is_recent(node - 1) ? 0 : 1;
    recent[node % kRemembered] = node;
  }
  return misses * kEdgesPerMiss <= count;
}

/// Judged on the middle rows.
bool is_regular(const Adjacency& adjacency) {
  constexpr std::int64_t kSample = 2048;
  constexpr std::int64_t kRowsPerChange = 6;
  const std::int64_t count = std::min(adjacency.rows, kSample);
  const std::int64_t first = (adjacency.rows - count) / 2;
  std::int64_t changes = 0;
  for (std::int64_t row = first + 1; row < first + count; ++row)
    changes += adjacency.degree(row) == adjacency.degree(row - 1) ? 0 : 1;
  return changes * kRowsPerChange <= count;
}

template <typename Index, typename Out>
void list_chunk(const Adjacency& adjacency, const Index* offsets, const Chunk& chunk, Out* rows,
                Out* neighbours) {
  const auto* others = adjacency.neighbours.as<Index>();
  const auto* ids = adjacency.edge_ids.empty() ? nullptr : adjacency.edge_ids.as<Index>();
  std::int64_t position = chunk.first_edge;
  for (std::int64_t row = chunk.first_row; row < chunk.end_row; ++row) {
    const auto end = std::min<std::int64_t>(offsets[row + 1], chunk.end_edge);
    for (; position < end; ++position) {
      const std::int64_t edge = ids == nullptr ? position : ids[position];
      rows[edge] = static_cast<Out>(row);
      neighbours[edge] = static_cast<Out>(others[position]);
    }
  }
}

}  // namespace

Adjacency make_adjacency(IndexArray offsets, IndexArray neighbours, IndexArray edge_ids) {
  Adjacency adjacency{.rows = offsets.size() - 1,
                      .edges = neighbours.size(),
                      .offsets = std::move(offsets),
                      .neighbours = std::move(neighbours),
                      .edge_ids = std::move(edge_ids)};
  add_chunks(adjacency);
  adjacency.is_local = is_local(adjacency);
  adjacency.is_regular = is_regular(adjacency);
  return adjacency;
}

Adjacency make_loops(IndexArray offsets, IndexArray rows) {
  Adjacency adjacency{.rows = offsets.size() - 1,
                      .edges = rows.size(),
                      .offsets = std::move(offsets),
                      .neighbours = std::move(rows),
                      .is_local = true};
  add_chunks(adjacency);
  return adjacency;
}

void list_edges(const Adjacency& adjacency, MutableIndexSpan rows, MutableIndexSpan neighbours,
                const Workers& workers) {
  invariant(rows.dtype() == neighbours.dtype() && rows.size() == adjacency.edges &&
                neighbours.size() == adjacency.edges,
            "edges are listed into two like spans with an entry for each");
  parallel_for(std::ssize(adjacency.chunks), workers, [&](std::int64_t task, int /*worker*/) {
    adjacency.offsets.visit([&](const auto* offsets) {
      rows.visit([&]<typename Out>(Out* out) {
        list_chunk(adjacency, offsets, adjacency.chunks[task], out, neighbours.as<Out>());
      });
    });
  });
}

void list_edge_ids(const Adjacency& adjacency, MutableIndexSpan edge_ids, const Workers& workers) {
  invariant(edge_ids.size() == adjacency.edges, "there is an edge id for each position");
  if (!adjacency.edge_ids.empty()) {
    copy_indices(adjacency.edge_ids, edge_ids, workers);
    return;
  }
  parallel_ranges(adjacency.edges, kIndexGrain, workers, [&](std::int64_t first, std::int64_t end) {
    edge_ids.visit([&](auto* out) { std::iota(out + first, out + end, first); });
  });
}

}  // namespace tiga
