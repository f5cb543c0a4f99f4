#include "cpu/band_rows.h"

#include <algorithm>

#include "cpu/lanes.h"
#include "plan/sweeps.h"
#include "support/error.h"

namespace tiga::cpu {
namespace {

using ir::Value;

/// A stencil fetches its arrays this many bytes ahead, as the hardware does not across pages. That
/// takes a quarter off the time of a large one.
constexpr std::int64_t kStencilAhead = 1024;
/// For one array and band: all of a narrow one.
constexpr std::int64_t kMostPrefetched = 256;

/// The work's `Band`.
class BandFields {
 public:
  explicit BandFields(const Ports& ports) : band_(ports.work(offsetof(Work, band), kPointer)) {}

  [[nodiscard]] Val read(std::size_t field, kernel::Type type = kIndex) const {
    Builder& b = band_.builder();
    return b.read(b.offset(band_, static_cast<std::int64_t>(field)), type);
  }
  /// An entry of the array that a field points to.
  [[nodiscard]] Val read(std::size_t field, Val index) const {
    Builder& b = band_.builder();
    return b.read(b.offset(read(field, kPointer), index, sizeof(std::int64_t)), kIndex);
  }

 private:
  Val band_;
};

class StencilRows final : public BandRows {
 public:
  StencilRows(StepEmitter& emitter, Val first, Val count, int lanes)
      : BandRows(first, count, lanes),
        b_(emitter.b),
        reads_(emitter.reads),
        band_(emitter.ports),
        done_(first - band_.read(offsetof(Band, first_row))) {
    const ir::Program& program = emitter.program;
    const ir::Map map = emitter.step.map;
    for (const Value value : gathered_arrays(program, emitter.step, map.opposite()))
      prefetch(reads_.at(value), first + band_.read(offsetof(Band, reach)));
    for (const auto& [value, place] : reads_) {
      if (program.type(value).domain == emitter.step.domain) prefetch(place, first);
    }
    for (const Value value : emitter.step.writes) {
      const ir::Type& type = program.type(value);
      if (type.domain == emitter.step.domain)
        prefetch(Place::rows(emitter.ports.array_of(value), Indexing::Id, type), first);
    }
  }

  [[nodiscard]] Val first_turn() const override { return b_.index(0); }
  [[nodiscard]] Val end_turn() const override { return band_.read(offsetof(Band, length)); }
  [[nodiscard]] Val is_full(Val /*first*/, Val /*end*/) const override {
    return !b_.constant({}, {DType::Bool});
  }
  [[nodiscard]] Val has_edge(Val /*turn*/) const override { return holds_row(); }
  [[nodiscard]] Val ids(Val turn) const override {
    const Val step = band_.read(offsetof(Band, id_steps), turn);
    return (b_.lane_ids({DType::I64, lanes()}) * step) +
           (band_.read(offsetof(Band, ids), turn) + (done_ * step));
  }

  [[nodiscard]] Val of_rows(Value value, const Element& feature) const override {
    return consecutive(reads_.at(value), first(), feature);
  }
  [[nodiscard]] Val of_neighbours(const Place& place, const Element& feature,
                                  Val turn) const override {
    return consecutive(place, band_.read(offsetof(Band, neighbours), turn) + done_, feature);
  }
  [[nodiscard]] Val offset(const Place& place, const Element& axis, Val turn) const override {
    return band_.read(offsetof(Band, offsets), (turn * place.size) + axis.moving + axis.fixed);
  }

 private:
  void prefetch(const Place& place, Val item) const {
    const std::int64_t bytes =
        std::min(lanes() * place.size * size_of(place.dtype), kMostPrefetched);
    for (std::int64_t at = 0; at < bytes; at += kCacheLine)
      b_.prefetch(b_.offset(place.item(item).base, kStencilAhead + at));
  }

  /// Narrow items are read whole, and one feature is picked out.
  [[nodiscard]] Val consecutive(const Place& place, Val item, const Element& feature) const {
    const Val all = b_.read(place.item(item).address(feature),
                            {place.dtype, lanes() * static_cast<int>(place.size)},
                            ((count() - 1) * place.size) + 1);
    if (place.size == 1) return all;
    std::vector<std::int64_t> picks(lanes());
    for (int lane = 0; lane < lanes(); ++lane) picks[lane] = lane * place.size;
    return b_.shuffle({all}, picks);
  }

  Builder& b_;
  const std::map<Value, Place>& reads_;
  BandFields band_;
  /// The rows of the run before this band.
  Val done_;
};

/// A turn is a neighbour. The rows' own values are transposed once, for all turns. Lanes past the
/// last row repeat it.
class RangeRows final : public BandRows {
 public:
  RangeRows(StepEmitter& emitter, Val first, Val count, int lanes)
      : BandRows(first, count, lanes),
        b_(emitter.b),
        band_(emitter.ports),
        is_given_(not_equal(band_.read(offsetof(Band, is_given)), 0)),
        bounds_(emitter.scratch, {DType::I32, lanes}, 2),
        id_terms_(emitter.scratch, {DType::I64, lanes}, 1) {
    const Val zero = b_.index(0);
    b_.loop(zero, b_.index(lanes), 1, [&](Val lane) {
      const Place bounds = bounds_.as_place().item(lane);
      bounds.store({zero, 0}, 0, 1, b_.cast(begin_of(row_in(lane)), DType::I32));
      bounds.store({zero, 1}, 0, 1, b_.cast(end_of(row_in(lane)), DType::I32));
      id_terms_.as_place().item(lane).store({zero, 0}, 0, 1, id_term(row_in(lane), is_given_));
    });
    for (const Value value : gathered_arrays(emitter.program, emitter.step, emitter.step.map)) {
      const Place& place = emitter.reads.at(value);
      own_[value] = Planes(emitter.scratch, {place.dtype, lanes}, place.size);
      transpose_into(own_[value], place, emitter.lanes);
    }
  }

  // Neither end of a range ever falls from one row to the next.
  [[nodiscard]] Val first_turn() const override { return begin_of(first()); }
  [[nodiscard]] Val end_turn() const override { return end_of(last()); }
  [[nodiscard]] Val is_full(Val begin, Val end) const override {
    return (begin_of(last()) <= begin) & (end <= end_of(first()));
  }
  [[nodiscard]] Val has_edge(Val turn) const override {
    const Val neighbour = b_.cast(turn, DType::I32);
    return (bounds_.load({b_.index(0), 0}) <= neighbour) &
           (bounds_.load({b_.index(0), 1}) > neighbour);
  }
  [[nodiscard]] Val ids(Val turn) const override {
    return id_terms_.load({b_.index(0), 0}) + id_term(turn, !is_given_);
  }

  [[nodiscard]] Val of_rows(Value value, const Element& feature) const override {
    return own_.at(value).load(feature);
  }
  [[nodiscard]] Val of_neighbours(const Place& place, const Element& feature,
                                  Val turn) const override {
    return place.item(turn).load(feature, 0, 1);
  }
  [[nodiscard]] Val offset(const Place& /*place*/, const Element& /*axis*/,
                           Val /*turn*/) const override {
    bug("only a stencil has offsets");
  }

 private:
  [[nodiscard]] Val last() const { return first() + count() - 1; }
  [[nodiscard]] Val row_in(Val lane) const { return min(first() + lane, last()); }
  [[nodiscard]] Val begin_of(Val row) const { return band_.read(offsetof(Band, firsts), row); }
  [[nodiscard]] Val end_of(Val row) const {
    return begin_of(row) + band_.read(offsetof(Band, starts), row + 1) -
           band_.read(offsetof(Band, starts), row);
  }

  /// An edge's id is the sum of a term for each of its ends.
  [[nodiscard]] Val id_term(Val node, Val is_given) const {
    const auto given = [&] {
      return Vals{band_.read(offsetof(Band, given_starts), node) -
                  band_.read(offsetof(Band, given_firsts), node)};
    };
    return b_.branch(is_given, given, [&] { return Vals{node}; })[0];
  }

  void transpose_into(const Planes& planes, const Place& place, int vector) const {
    const Space space{place.size};
    const View all{0, {1}};
    b_.loop(b_.index(0), b_.index(lanes()), vector, [&](Val lane) {
      for_each_strip(b_, {space, {0}, kLaneGroup, 1}, [&](std::span<const Point> strip) {
        Vals items(vector);
        for (int i = 0; i < vector; ++i)
          items[i] = place.item(row_in(lane + i)).load(all, strip[0]);
        Element feature = locate(b_, all, strip[0]);
        for (const Val column : transpose(items)) {
          b_.store(b_.offset(planes.address(feature), lane, size_of(place.dtype)), column);
          ++feature.fixed;
        }
      });
    });
  }

  Builder& b_;
  BandFields band_;
  Val is_given_;
  Planes bounds_, id_terms_;
  std::map<Value, Planes> own_;
};

}  // namespace

Planes::Planes(Arena& scratch, kernel::Type vector, std::int64_t features, std::int64_t turns)
    : vector_(vector),
      features_(features),
      vector_bytes_(vector.lanes * size_of(vector.dtype)),
      feature_bytes_(turns * vector_bytes_) {
  base_ = scratch.take(features * feature_bytes_);
}

Val Planes::address(const Element& feature, Val turn) const {
  Builder& b = base_.builder();
  const Val moving = b.offset(base_, feature.moving, feature_bytes_);
  return b.offset(turn.present() ? b.offset(moving, turn, vector_bytes_) : moving,
                  feature.fixed * feature_bytes_);
}

void Planes::store(const Element& feature, Val value, Val turn) const {
  Builder& b = base_.builder();
  b.store(address(feature, turn), b.splat(value, vector_.lanes));
}

Place Planes::as_place() const {
  Builder& b = base_.builder();
  return {base_,
          Indexing::Slot,
          vector_.dtype,
          features_,
          b.index(size_of(vector_.dtype)),
          b.index(feature_bytes_)};
}

Val BandRows::holds_row() const {
  Builder& b = count_.builder();
  return b.lane_ids({DType::I32, lanes_}) < b.cast(count_, DType::I32);
}

std::unique_ptr<BandRows> stencil_rows(StepEmitter& emitter, Val first, Val count, int lanes) {
  return std::make_unique<StencilRows>(emitter, first, count, lanes);
}

std::unique_ptr<BandRows> range_rows(StepEmitter& emitter, Val first, Val count, int lanes) {
  return std::make_unique<RangeRows>(emitter, first, count, lanes);
}

}  // namespace tiga::cpu
