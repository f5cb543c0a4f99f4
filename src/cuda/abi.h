// What the launcher hands to a kernel: a 64-bit word for each Argument, then two for each Slot.
//
// A total's slot holds the teams' partial sums, and a scattered value's holds one item for each
// edge of the launch's works. The launcher adds those up afterwards.
#pragma once

#include <cstdint>

#include "kernel/abi.h"

namespace tiga::cuda {

enum class Argument : std::uint8_t {
  FirstWork,
  EndWork,
  Teams,  ///< Team t takes the works FirstWork + t, FirstWork + t + Teams, and so on.
  Status,
  TeamBytes,    ///< Of each team's scratch.
  Scratch,      ///< In device memory, where it is not shared memory.
  EdgeScratch,  ///< For a kernel that takes whole rows: room for `Capacity` edges, for each team.
  Capacity,

  Items,  ///< Of a map, or the rows of a traversal by bands.
  Span,   ///< How many of those are in one work.

  Works,  ///< Of a traversal: a record of kWorkFields indices for each.
  Offsets,
  Neighbours,
  EdgeIds,
  IdUse,     ///< A kernel::EdgeIds.
  FirstRow,  ///< Added to the rows of the works, which a page numbers from 0.
  Pieces,    ///< A record of partial results for each piece of a long row.

  Starts,  ///< Of a traversal by bands: its `Rule`.
  GivenStarts,
  Firsts,
  GivenFirsts,
  Grid,
  Axes,
  Taps,
  IsGiven,
  PieceCount,  ///< Of all pairs: the pieces of every row. Their records lie piece by piece.

  Count,
};

/// A long row takes a work for each piece, and then in a second launch one with no edges that
/// merges the pieces and finishes the node. sources/graph.cu writes these records.
enum class WorkField : std::uint8_t {
  FirstRow,
  EndRow,
  FirstEdge,
  EndEdge,
  Piece,  ///< The record that receives the results, or -1 for whole rows.
  FirstPiece,
  EndPiece,
};
inline constexpr std::int64_t kWorkFields = 8;

/// Works are cut about every `span` rows and edges. One has at most `span` + 1 rows and, unless
/// long rows are kept whole, fewer than this many times `span` edges.
inline constexpr std::int64_t kLongestWork = 3;

/// CUDA allows a kernel 32,764 bytes of parameters.
inline constexpr std::int64_t kMaxSlots = 2000;

}  // namespace tiga::cuda
