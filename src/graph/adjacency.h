// A graph's edges grouped by one of their ends, and cut into units of parallel work. This is the
// form that kernels traverse.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/index_array.h"
#include "support/parallel.h"

namespace tiga {

/// Edges plus rows in one chunk: microseconds of work at the narrowest, so that handing it out is
/// cheap, yet few enough that a graph of some thousand edges is shared between threads.
inline constexpr std::int64_t kChunkWork = 2048;

/// The rows [first_row, end_row) and their positions [first_edge, end_edge). Chunks depend on the
/// topology alone, never on the number of threads, so that results do not either.
struct Chunk {
  static constexpr std::int64_t kWholeRows = -1;

  std::int64_t first_row = 0;
  std::int64_t end_row = 0;
  std::int64_t first_edge = 0;
  std::int64_t end_edge = 0;
  /// For a part of one long row, its index among all the adjacency's pieces.
  std::int64_t piece = kWholeRows;

  bool operator==(const Chunk&) const = default;
};

/// A row of more than 2 * kChunkWork edges, cut into the pieces [first_piece, end_piece).
struct LongRow {
  std::int64_t row = 0;
  std::int64_t first_piece = 0;
  std::int64_t end_piece = 0;

  bool operator==(const LongRow&) const = default;
};

/// Compressed rows. The arrays have one dtype, and within a row edge ids increase.
struct Adjacency {
  std::int64_t rows = 0;
  std::int64_t edges = 0;
  IndexArray offsets;     ///< Row r has the positions [offsets[r], offsets[r + 1]).
  IndexArray neighbours;  ///< The other end of the edge at each position.
  IndexArray edge_ids;    ///< The edge at each position. Empty when that is the position itself.
  std::vector<Chunk> chunks;  ///< In order. They cover every row, empty ones too.
  std::vector<LongRow> long_rows;
  /// Whether nearly every neighbour is a node seen just before, or the next one, as in a mesh or a
  /// batch of small graphs. A processor's caches and prefetchers then need no help.
  bool is_local = false;
  /// Whether nearly every row is as long as the one before, as in a structured mesh. A processor
  /// then predicts where a loop over a row ends.
  bool is_regular = false;

  [[nodiscard]] std::int64_t degree(std::int64_t row) const {
    return offsets[row + 1] - offsets[row];
  }
  [[nodiscard]] std::int64_t edge_id(std::int64_t position) const {
    return edge_ids.empty() ? position : edge_ids[position];
  }
  [[nodiscard]] std::int64_t num_pieces() const {
    return long_rows.empty() ? 0 : long_rows.back().end_piece;
  }
};

/// Takes valid arrays and cuts them into chunks.
Adjacency make_adjacency(IndexArray offsets, IndexArray neighbours, IndexArray edge_ids = {});

/// Likewise for loops in row order, whose neighbours are their `rows`. Those are not read here.
Adjacency make_loops(IndexArray offsets, IndexArray rows);

/// Writes each edge's row and neighbour, in edge order, to spans of one dtype.
void list_edges(const Adjacency& adjacency, MutableIndexSpan rows, MutableIndexSpan neighbours,
                const Workers& workers);

/// Writes the edge id at each position, also where the adjacency stores none.
void list_edge_ids(const Adjacency& adjacency, MutableIndexSpan edge_ids, const Workers& workers);

}  // namespace tiga
