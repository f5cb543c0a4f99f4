// Vectors across items: the way for scalars, heads and 3-vectors, which would not fill one alone.
#pragma once

#include "cpu/frame.h"

namespace tiga::cpu {

/// A vector of a block's items from `slot` on. Lanes past the block's end read some valid item.
class ItemLanes final : public VectorLanes {
 public:
  /// If `whole`, there are none.
  ItemLanes(const Frame& frame, Val slot, bool whole)
      : VectorLanes(frame.machine), frame_(frame), slot_(slot), whole_(whole) {}

  Val load(ir::Value value, const Place& place, const kernel::View& view,
           ir::Value gather) override;
  Val offsets(const kernel::View& view) override { return frame_.builder().index(view.base); }
  Val look_up(const ir::Node& lookup, const kernel::View& view) override;
  Val ids() override;
  Val where_valid(Val mask) override;

 private:
  [[nodiscard]] Vals load_group(const Place& place, std::int64_t first, ir::Value gather) const;
  [[nodiscard]] Val remaining() const {
    return whole_ ? slot_.with(frame_.machine.lanes) : frame_.block.count - slot_;
  }
  [[nodiscard]] Val clamped(int lane) const {
    return whole_ ? slot_ + lane : min(slot_ + lane, frame_.block.count - 1);
  }

  const Frame& frame_;
  Val slot_;
  bool whole_;
  /// By array, gather and first feature.
  std::map<std::tuple<const Place*, ir::Value, std::int64_t>, Vals> groups_;
};

}  // namespace tiga::cpu
