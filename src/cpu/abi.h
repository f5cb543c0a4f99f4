// What the launcher hands to a kernel. Every field is one 64-bit word.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernel/abi.h"

namespace tiga::cpu {

using kernel::Slot;
using kernel::Status;

/// The same for all of a step's work.
struct Arguments {
  const Slot* slots = nullptr;

  const void* offsets = nullptr;
  const void* neighbours = nullptr;
  const void* edge_ids = nullptr;
  /// A kernel::EdgeIds.
  std::int64_t id_use = 0;
  std::int64_t is_local = 0, is_regular = 0;
  /// The nodes that the neighbours are among.
  std::int64_t others = 0;
  /// A record of partial results for each piece of a long row.
  std::byte* pieces = nullptr;

  /// The edges that `Work::edge_scratch` holds, for a kernel that takes whole rows.
  std::int64_t capacity = 0;
};

/// The edges of consecutive rows of an implicit graph.
struct Band {
  /// Of a stencil: the members of a `Run`, and the offset of each of a row's edges.
  std::int64_t first_row = 0, length = 0;
  const std::int64_t *neighbours = nullptr, *ids = nullptr, *id_steps = nullptr, *offsets = nullptr;
  /// How far beyond its row the highest neighbour lies.
  std::int64_t reach = 0;
  /// Of blocks: the members of a `Rule`.
  const std::int64_t *starts = nullptr, *given_starts = nullptr;
  const std::int64_t *firsts = nullptr, *given_firsts = nullptr;
  std::int64_t is_given = 0;
};

/// One call of the kernel. A long row takes one for each piece, and then one with no edges that
/// merges the pieces and finishes the node.
struct Work {
  std::int64_t first_row = 0, end_row = 0;
  std::int64_t first_edge = 0, end_edge = 0;
  /// The record that receives the results, or -1 for whole rows.
  std::int64_t piece = -1;
  /// The records to merge.
  std::int64_t first_piece = 0, end_piece = 0;
  /// Partial totals, which the kernel adds to.
  std::byte* totals = nullptr;
  std::byte* scratch = nullptr;
  std::byte* edge_scratch = nullptr;
  /// Receives an array for each scattered value, with room for the work's edges, rounded up.
  std::byte* spill = nullptr;
  Status* status = nullptr;
  /// For a kernel that goes by bands.
  const Band* band = nullptr;

  /// The rest is for a walk, which finishes the rows above by merging `end_piece` copies.
  std::int64_t first_cleared = 0, end_cleared = 0;
  /// The arrays of the copy to clear and update, followed by those of later copies.
  void* const* partials = nullptr;
};

using Entry = void (*)(const Arguments*, const Work*);

/// Of scratch memory: a cache line, and the widest vector.
inline constexpr std::int64_t kAlignment = 64;
/// Capacities are multiples of this, and exceed the items by as much. It is the most lanes that a
/// vector has, and keeps arrays of four-byte elements aligned.
inline constexpr std::int64_t kCapacityUnit = 16;

}  // namespace tiga::cpu
