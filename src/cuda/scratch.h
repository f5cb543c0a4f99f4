// Where the values that stages store lie in a team's scratch. Shared memory is scarce, so a value's
// room goes to another after the last stage that reads it.
#pragma once

#include "kernel/frame.h"

namespace tiga::cuda {

/// Items to add to a power of two, so that the features of a narrow value lie in different banks.
/// Any room but 1 is a multiple of this, which keeps every array aligned.
inline constexpr std::int64_t kRoomUnit = 4;

class Layout {
 public:
  /// `is_single` if there will be room for just one item.
  Layout(const ir::Program& program, const kernel::Stages& stages,
         std::span<const kernel::Goal> goals, bool is_single);

  /// For each item.
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  /// Arrays of `room` items, from `base` on.
  [[nodiscard]] std::map<ir::Value, kernel::Place> places(kernel::Val base, kernel::Val room) const;

 private:
  struct Array {
    ir::Value value;
    ir::Type type;
    bool is_narrow;
    /// For each item.
    std::int64_t stride, offset, end;
    std::size_t first_stage, last_stage;
  };

  std::vector<Array> arrays_;
  std::int64_t bytes_ = 0;
};

}  // namespace tiga::cuda
