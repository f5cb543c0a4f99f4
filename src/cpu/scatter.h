// Sums to the rows' neighbours, from a traversal that runs the other way. The kernel leaves the
// values of one chunk's edges in its worker's buffer. Workers then take turns to add theirs, in the
// order of the chunks, so that there are no atomics and the bits never vary. Adding is a small part
// of any work that is planned this way, and each value is added by the core whose cache holds it.
#pragma once

#include <atomic>
#include <span>

#include "cpu/abi.h"
#include "graph/adjacency.h"
#include "support/arithmetic.h"

namespace tiga::cpu {

/// A result that the launcher completes: `items` items of `size` floats.
struct Sums {
  void* data;
  DType dtype;
  std::int64_t items, size;
  /// Of the kernel's partial results, in their record.
  std::int64_t offset;
};

/// The edges that each array in a buffer of scattered values has room for.
constexpr std::int64_t spill_capacity(const Chunk& chunk) {
  return round_up(chunk.end_edge - chunk.first_edge, kCapacityUnit);
}

class Scatterer {
 public:
  /// Clears the sums.
  Scatterer(std::span<const Sums> sums, const Adjacency& adjacency);

  /// Waits for every earlier chunk, then adds what `spill` holds for chunk number `turn`. Each
  /// chunk that was begun must take its turn; one that failed passes null.
  void add(std::int64_t turn, const Chunk& chunk, const std::byte* spill);

 private:
  std::span<const Sums> sums_;
  const Adjacency& adjacency_;
  std::atomic<std::int64_t> turn_ = 0;
};

}  // namespace tiga::cpu
