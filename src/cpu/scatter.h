// Sums to the rows' neighbours, from a traversal that runs the other way. The kernel leaves the
// values of one chunk's edges in its worker's buffer, and that worker adds them, with no atomics
// and in an order that never varies. Narrow sums have a copy for each task, merged at the end. For
// wide ones the workers take turns, since adding is a small part of any work that is planned that
// way.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "cpu/abi.h"
#include "graph/adjacency.h"
#include "support/arithmetic.h"
#include "support/buffer.h"

namespace tiga::cpu {

/// A result that the launcher completes: `items` items of `size` floats.
struct Sums {
  void* data;
  DType dtype;
  std::int64_t items, size;
  /// Of the kernel's partial results, in their record.
  std::int64_t offset;

  [[nodiscard]] std::int64_t bytes() const { return items * size * size_of(dtype); }
};

/// The edges that each array in a buffer of scattered values has room for.
constexpr std::int64_t spill_capacity(const Chunk& chunk) {
  return round_up(chunk.end_edge - chunk.first_edge, kCapacityUnit);
}

/// How many copies of the sums the graph's edges repay, from 1 to `most`.
std::int64_t copies_for(std::span<const Sums> sums, const Adjacency& adjacency, std::int64_t most);

class Scatterer {
 public:
  /// The sums are copy 0. It clears the other copies, and that one unless it `adds` to them.
  Scatterer(std::span<const Sums> sums, const Adjacency& adjacency, std::int64_t copies, bool adds);

  /// Waits for every earlier chunk, then adds what `spill` holds for chunk number `turn`. Each
  /// chunk that was begun must take its turn; one that failed passes null.
  void add_in_turn(std::int64_t turn, const Chunk& chunk, const std::byte* spill);

  void add_to_copy(std::int64_t copy, const Chunk& chunk, const std::byte* spill) const;
  void merge_copies(int threads) const;

 private:
  [[nodiscard]] void* data_of(std::size_t sums, std::int64_t copy) const;

  std::span<const Sums> sums_;
  const Adjacency& adjacency_;
  std::int64_t copies_;
  std::vector<Buffer> buffers_;
  std::atomic<std::int64_t> turn_ = 0;
};

}  // namespace tiga::cpu
