// How the rows of one band find their nodes and edges, for each kind of band.
#pragma once

#include <memory>

#include "cpu/step_emitter.h"

namespace tiga::cpu {

/// Scratch with a vector for each feature, and there for each of some turns.
class Planes {
 public:
  Planes() = default;
  Planes(Arena& scratch, kernel::Type vector, std::int64_t features, std::int64_t turns = 1);

  /// `turn` counts from the first of its block, and may be absent for 0.
  [[nodiscard]] Val address(const Element& feature, Val turn = {}) const;
  [[nodiscard]] Val load(const Element& feature, Val turn = {}) const {
    return base_.builder().load(address(feature, turn), vector_);
  }
  void store(const Element& feature, Val value, Val turn = {}) const;
  /// With an item for each lane.
  [[nodiscard]] Place as_place() const;

 private:
  Val base_;
  kernel::Type vector_;
  std::int64_t features_ = 0, vector_bytes_ = 0, feature_bytes_ = 0;
};

class BandRows {
 public:
  BandRows(Val first, Val count, int lanes) : first_(first), count_(count), lanes_(lanes) {}
  BandRows(const BandRows&) = delete;
  BandRows& operator=(const BandRows&) = delete;
  virtual ~BandRows() = default;

  /// The rows, from 1 to `lanes`. What the other lanes compute is dropped.
  [[nodiscard]] Val count() const { return count_; }
  [[nodiscard]] int lanes() const { return lanes_; }
  [[nodiscard]] Val holds_row() const;

  [[nodiscard]] virtual Val first_turn() const = 0;
  [[nodiscard]] virtual Val end_turn() const = 0;
  /// Whether every row has an edge in each of the turns [first, end).
  [[nodiscard]] virtual Val is_full(Val first, Val end) const = 0;
  /// The lanes that have an edge, of which there is an id.
  [[nodiscard]] virtual Val has_edge(Val turn) const = 0;
  [[nodiscard]] virtual Val ids(Val turn) const = 0;

  /// One feature of a node value that the step reads: of the rows, and of their neighbours.
  [[nodiscard]] virtual Val of_rows(ir::Value value, const Element& feature) const = 0;
  [[nodiscard]] virtual Val of_neighbours(const Place& place, const Element& feature,
                                          Val turn) const = 0;
  /// One axis of a stencil's offset.
  [[nodiscard]] virtual Val offset(const Place& place, const Element& axis, Val turn) const = 0;

 protected:
  [[nodiscard]] Val first() const { return first_; }

 private:
  Val first_, count_;
  int lanes_;
};

/// Each emits what its band needs before the first turn.
std::unique_ptr<BandRows> stencil_rows(StepEmitter& emitter, Val first, Val count, int lanes);
std::unique_ptr<BandRows> range_rows(StepEmitter& emitter, Val first, Val count, int lanes);

}  // namespace tiga::cpu
