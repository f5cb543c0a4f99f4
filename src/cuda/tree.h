// Points in device memory, sorted along a Hilbert curve and packed into a tree of boxes. Where a
// cluster shares one cell of the curve, it is sorted again in its own box.
#pragma once

#include <vector>

#include "cuda/queue.h"
#include "geometry/lattice.h"

namespace tiga::cuda {

/// Rows of float64 on the device: one for all members, or one for each.
class Table {
 public:
  struct View {
    const void* rows = nullptr;
    std::int64_t stride = 0;
  };

  /// `values` must stay until the queue is next waited for.
  Table(const Queue& queue, std::span<const double> values, std::int64_t row_size);

  [[nodiscard]] View view() const { return {values_.data, stride_}; }

 private:
  Indices values_;
  std::int64_t stride_;
};

class Tree {
 public:
  /// As `Tree` in sources/tree.cu.
  struct View {
    const void* points = nullptr;
    const void* boxes = nullptr;
    const void* least_ids = nullptr;
    const void* order = nullptr;
    const void* ids = nullptr;
    const void* offsets = nullptr;
    const void* starts = nullptr;
    std::int64_t count = 0, dims = 0, leaves = 0, leaf_points = 0;
  };

  /// With a lattice it holds periodic images: if it `wraps` only those inside the cell, and
  /// otherwise all that the cutoff reaches.
  Tree(const Queue& queue, geometry::Points points, std::int64_t members,
       const geometry::Lattice* lattice = nullptr, bool wraps = false,
       const geometry::Room& room = {});

  [[nodiscard]] const View& view() const { return view_; }

 private:
  Indices keep(Indices array) { return arrays_.emplace_back(std::move(array)); }

  View view_;
  std::vector<Indices> arrays_;
};

/// Uninitialised memory for so many items of eight bytes.
inline Indices words(const Queue& queue, std::int64_t count) {
  return queue.indices(count, DType::I64);
}
Indices zeros(const Queue& queue, std::int64_t count);

}  // namespace tiga::cuda
