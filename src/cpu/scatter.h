// Sums to the rows' neighbours, from a traversal that runs the other way. The kernel leaves the
// values of a bounded round of edges in a buffer. Each thread then adds those bound for the nodes
// that it owns, in order, so that there are no atomics and the bits never vary.
#pragma once

#include <span>
#include <vector>

#include "cpu/abi.h"
#include "graph/index_array.h"
#include "support/buffer.h"

namespace tiga::cpu {

struct Scatter {
  /// The slot through which the kernel writes the edges' values.
  std::size_t slot;
  /// The sums: `nodes` items of `size` floats.
  void* data;
  std::int64_t nodes, size;
  DType dtype;

  [[nodiscard]] std::int64_t item_bytes() const { return size * size_of(dtype); }
};

class Spill {
 public:
  /// Clears the sums.
  Spill(std::span<const Scatter> scatters, std::span<Slot> slots);

  /// Of all the scatters together; at least 1.
  [[nodiscard]] std::int64_t edge_bytes() const;
  /// Points the slots at room for so many edges.
  void reserve(std::int64_t edges);
  /// Adds the values of the positions [first, end), which the buffers hold, to their neighbours.
  void add(IndexSpan neighbours, std::int64_t first, std::int64_t end, int threads) const;

 private:
  std::span<const Scatter> scatters_;
  std::span<Slot> slots_;
  std::vector<Buffer> buffers_;
  std::int64_t capacity_ = -1;
};

}  // namespace tiga::cpu
