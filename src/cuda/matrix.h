// The operands of products. A value's last axis is a row of a matrix, which has such rows for each
// of the value's leading positions and each item of the block.
#pragma once

#include "cuda/frame.h"

namespace tiga::cuda {

class Matrix {
 public:
  Matrix(const Frame& frame, const Place& place, std::int64_t columns)
      : block_(frame.block), place_(place), columns_(columns) {}

  [[nodiscard]] std::int64_t columns() const { return columns_; }
  [[nodiscard]] std::int64_t rows_per_item() const { return place_.size / columns_; }
  [[nodiscard]] Val rows() const { return block_.count * rows_per_item(); }
  [[nodiscard]] DType dtype() const { return place_.dtype; }

  /// One row, as a fixed place.
  [[nodiscard]] Place row(Val index) const {
    const bool is_one_item = place_.indexing == Indexing::Fixed;
    const auto [slot, leading] =
        is_one_item ? std::pair(index, index) : divide(index, rows_per_item());
    Place row = block_.item_of(place_, slot);
    row.base = row.address({leading * columns_});
    row.size = columns_;
    return row;
  }

 private:
  const Items& block_;
  Place place_;
  std::int64_t columns_;
};

/// `result = left * right`, on the tensor cores of a block's warps.
void multiply_on_tensor_cores(const Frame& frame, const Matrix& left, const Matrix& right,
                              const Matrix& result);
/// `total += transpose(left) * right`, likewise.
void add_gram_on_tensor_cores(const Frame& frame, const Matrix& left, const Matrix& right,
                              const Matrix& total);

}  // namespace tiga::cuda
