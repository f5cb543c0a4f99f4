// Queues one step's kernel over all its work, and what completes its sums.
//
// There are no floating-point atomics. A row is written by one team, a long row merges its pieces
// in order, each team takes the same works every time, and partial sums and scattered values are
// added in a fixed order. So the same call gives the same bits on the same kind of card.
#pragma once

#include "cuda/adjacency.h"
#include "cuda/schedule.h"
#include "graph/rule.h"
#include "kernel/abi.h"

namespace tiga::cuda {

/// A step's kernel, loaded.
struct Entry {
  Entry(const Device& device, Handle loaded, Needs its_needs);

  Handle function;
  Needs needs;
  /// How many of its teams the device runs at once.
  std::int64_t resident_teams = 0;
};

/// A result that the launcher completes.
struct Sums {
  std::size_t slot;
  DType dtype;
  /// Elements an item.
  std::int64_t size;
  /// Of a total: the partial sums that each team keeps.
  std::int64_t copies = 0;

  [[nodiscard]] std::int64_t bytes() const { return size * size_of(dtype); }
};

struct Launch {
  const Entry& entry;
  std::vector<kernel::Slot> slots;
  /// The rows of a traversal, or null for a map and for bands.
  const Adjacency* adjacency = nullptr;
  /// The items of a map, or the rows of bands.
  std::int64_t items = 0;
  std::vector<Sums> totals, scatters;
  /// A cleared Status, if the kernel checks anything.
  void* status = nullptr;
  /// If the rows are not all of the graph's: as in `runtime::Portion`.
  std::int64_t first_row = 0;
  bool adds_totals = false, adds_scatters = false, is_page = false;
  /// Of bands. Its arrays are in device memory.
  std::optional<Rule<std::int64_t>> rule;
  /// Of all pairs: each row's pieces, and their records.
  std::int64_t pieces = 1;
  void* records = nullptr;
};

void launch(const Queue& queue, const Launch& launch);

}  // namespace tiga::cuda
