// Vectors across features: the way for wide values, whose rows are runs of memory.
#pragma once

#include "cpu/frame.h"

namespace tiga::cpu {

/// One item of a block, while a strip of its features is computed. It also prefetches: the rows
/// that the strip read at random are fetched for an edge some way ahead, across row ends.
class ItemCursor {
 public:
  /// `row`, if present, is the row of the edge in `slot`.
  ItemCursor(const Frame& frame, const kernel::Space& space, Val slot, Val row = {})
      : frame_(frame), space_(space), slot_(slot), row_(row) {}

  /// Calls `use` with an evaluator for the vector at `point`.
  void at(const Point& point, const std::function<void(Evaluator&)>& use);

  /// Emits the prefetches for what has been read, and adds its values to `fetched`.
  void prefetch(std::set<ir::Value>& fetched) const;

 private:
  class FeatureLanes;

  /// Elements [begin, end) past one moving offset of a row.
  struct Run {
    const Place* place;
    ir::Value gather;
    Val moving;
    std::int64_t begin, end;
  };

  void prefetch(const Run& run) const;
  [[nodiscard]] Place item_of(const Place& place, ir::Value gather, Val slot) const;

  const Frame& frame_;
  const kernel::Space& space_;
  Val slot_, row_;
  std::map<std::pair<ir::Value, kernel::Reg>, Run> runs_;
};

}  // namespace tiga::cpu
