// The GPU's part of what stages are emitted against, and one thread's view of one item.
#pragma once

#include "cuda/team.h"
#include "kernel/evaluator.h"

namespace tiga::cuda {

/// What all of a kernel's stages share.
struct Machine {
  const Target& target;
  /// Of a full vector.
  int lanes;
  /// The number of this thread's team in the grid.
  Val team_id;
  /// The address of a Status.
  Val status;
  Arena& scratch;
};

struct Frame : kernel::Frame {
  Machine machine;
  Team team;
  /// How many items a block usually has.
  std::int64_t usual_items = 1;
  /// By goal: how many partial sums of a total each team keeps.
  std::span<std::int64_t> copies;

  /// Gives the team `count` partial sums of a total, and returns the item that is number `copy`.
  [[nodiscard]] Val partial_sum(std::size_t goal, std::int64_t count, Val copy) const {
    copies[goal] = count;
    return (machine.team_id * count) + copy;
  }
};

/// As Place's own, but a vector that may not be aligned moves lane by lane.
Val load(const Place& place, const View& view, const Point& point);
void store(const Place& place, const View& view, const Point& point, Val value);

/// The vector at one point of one item.
class ThreadLanes final : public Lanes {
 public:
  /// `row`, if present, is the row of the edge in `slot`.
  ThreadLanes(const Frame& frame, const Point& point, Val slot, Val row = {})
      : frame_(frame), point_(point), slot_(slot), row_(row) {}

  Val load(ir::Value value, const Place& place, const View& view, ir::Value gather) override;
  Val offsets(const View& view) override;
  Val look_up(const ir::Node& lookup, const View& view) override;
  Val ids() override { return frame_.block.id(slot_); }
  Val where_valid(Val mask) override { return mask; }
  Val math(Math math, Vals operands) override {
    return frame_.builder().math(math, std::move(operands));
  }
  void report(ir::Fault fault, Val culprit, std::int64_t length) override;

 private:
  const Frame& frame_;
  const Point& point_;
  Val slot_, row_;
};

}  // namespace tiga::cuda
