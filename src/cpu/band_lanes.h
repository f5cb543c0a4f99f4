// Vectors across the rows of a band: one feature of one turn's edges.
#pragma once

#include "cpu/band_rows.h"

namespace tiga::cpu {

/// What the stages of one block of turns are emitted against.
struct BandFrame : Frame {
  const BandRows& rows;
  ir::Map map;
  Val first_turn, end_turn;
  /// What the stages store, and by goal the results so far and their winners.
  const std::map<ir::Value, Planes>& planes;
  std::span<const Planes> results, winners;
  /// The values on edges that may differ between the rows of a turn.
  const ir::PerValue<bool>& varies;
};

class BandLanes final : public VectorLanes {
 public:
  BandLanes(const BandFrame& frame, const Space& space, const Point& point, Val turn)
      : VectorLanes(frame.machine),
        frame_(frame),
        b_(frame.builder()),
        space_(space),
        point_(point),
        turn_(turn) {}

  /// From now on, a read of a wide neighbour also prefetches for a turn that much later.
  void fetch_ahead(std::int64_t turns) { ahead_ = turns; }

  Val load(ir::Value value, const Place& place, const View& view, ir::Value gather) override;
  Val offsets(const View& view) override;
  Val look_up(const ir::Node& lookup, const View& view) override;
  Val ids() override { return frame_.rows.ids(turn_); }
  Val where_valid(Val mask) override { return frame_.rows.has_edge(turn_) & mask; }

  /// Writes one feature of a field, for the lanes that have an edge.
  void store(const Place& field, const View& view, Val value);

 private:
  /// A copy in scratch, with an item for each lane.
  [[nodiscard]] Place spilled(Val vector) const;
  /// The vector of `read(index)` for each lane's index.
  [[nodiscard]] Val by_lane(Val indices, DType dtype, const std::function<Val(Val)>& read) const;

  const BandFrame& frame_;
  Builder& b_;
  const Space& space_;
  const Point& point_;
  Val turn_;
  std::int64_t ahead_ = 0;
};

}  // namespace tiga::cpu
