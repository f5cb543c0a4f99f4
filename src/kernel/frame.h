// What the code for one block's stages is emitted against, on any target.
#pragma once

#include <map>

#include "kernel/items.h"
#include "kernel/stages.h"

namespace tiga::kernel {

/// Scratch memory, handed out while the kernel is emitted.
class Arena {
 public:
  /// Sizes are multiplied by `scale`, for memory whose extent is known only at run time.
  Arena(Val base, Val scale, std::int64_t alignment)
      : base_(base), scale_(scale), alignment_(alignment) {}

  Val take(std::int64_t bytes);
  [[nodiscard]] std::int64_t used() const { return used_; }

 private:
  Val base_, scale_;
  std::int64_t alignment_;
  std::int64_t used_ = 0;
};

/// Where a goal's results go. Those of rows have a slot for each row of the current tile.
struct Outlet {
  Place value;
  Place winner;
  /// Of a scan, by state.
  std::map<std::int64_t, Place> states;
};

struct Frame {
  const ir::Program& program;
  Items block;
  /// Values that were in memory before the stages began, and those that the stages store.
  std::map<ir::Value, Place> given, stored;
  std::span<const Goal> goals;
  std::span<const Outlet> outlets;

  [[nodiscard]] Builder& builder() const { return block.first.builder(); }
  /// Where a value is, preferring scratch; null if it must be computed.
  [[nodiscard]] const Place* find(ir::Value value) const;
  /// Where a value is that the stages keep in memory, perhaps in another shape.
  [[nodiscard]] const Place& place_of(ir::Value value) const;
  /// Which of `rows` rows the integer `index` picks for a slot.
  [[nodiscard]] Val picked(ir::Value index, std::int64_t rows, Val slot) const;
  /// That row of `table`.
  [[nodiscard]] Place table_row(const Place& table, std::int64_t row_size, ir::Value index,
                                Val slot) const;
  [[nodiscard]] const Place& destination(const Sink& sink) const {
    return sink.stored ? stored.at(sink.stored) : outlets[sink.goal].value;
  }
};

}  // namespace tiga::kernel
