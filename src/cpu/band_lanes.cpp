#include "cpu/band_lanes.h"

namespace tiga::cpu {
namespace {

/// Up to this many lanes are read one by one with no loop.
constexpr int kMostUnrolledLanes = 16;

Val lane_of(const Place& vector, Val lane) {
  return vector.item(lane).load({lane.builder().index(0)}, 0, 1);
}

}  // namespace

Val BandLanes::load(ir::Value value, const Place& place, const View& view, ir::Value gather) {
  const Element feature = locate(b_, view, point_);
  const BandRows& rows = frame_.rows;
  switch (place.indexing) {
    case Indexing::Fixed: return place.load(feature, 0, 1);
    case Indexing::Position: return rows.offset(place, feature, turn_);
    case Indexing::Slot:
      return b_.load(frame_.planes.at(value).address(feature, turn_ - frame_.first_turn),
                     {place.dtype, frame_.varies[value] ? rows.lanes() : 1});
    case Indexing::Id: break;
  }
  if (!gather) {
    return by_lane(select(rows.has_edge(turn_), ids(), 0), place.dtype,
                   [&](Val id) { return place.item(id).load(feature, 0, 1); });
  }
  if (frame_.program[gather].attrs.map == frame_.map) return rows.of_rows(value, feature);
  // Only where turns are neighbours can these be wide.
  const std::int64_t bytes = place.size * size_of(place.dtype);
  if (ahead_ > 0 && bytes > kCacheLine)
    b_.prefetch(b_.offset(place.item(turn_).address(feature), ahead_ * bytes));
  return rows.of_neighbours(place, feature, turn_);
}

Val BandLanes::offsets(const View& view) {
  const Element feature = locate(b_, view, point_);
  return feature.moving + feature.fixed;
}

Val BandLanes::look_up(const ir::Node& lookup, const View& view) {
  const Place& table = frame_.place_of(lookup.operands[0]);
  const std::int64_t size = lookup.type.size();
  const Element feature = locate(b_, view, point_);
  const Val index = Evaluator(frame_, space_, *this)
                        .evaluate(Access{lookup.operands[1], {0, Space(space_.size())}});
  return by_lane(
      min(max(b_.to_index(index), 0), (table.size / size) - 1), table.dtype,
      [&](Val row) { return table.load({feature.moving + (row * size), feature.fixed}, 0, 1); });
}

void BandLanes::store(const Place& field, const View& view, Val value) {
  const Place edges = spilled(select(frame_.rows.has_edge(turn_), ids(), -1));
  const Place values = spilled(value);
  b_.loop(b_.index(0), frame_.rows.count(), 1, [&](Val lane) {
    const Val id = lane_of(edges, lane);
    b_.when(id >= 0,
            [&] { field.item(id).store(locate(b_, view, point_), 0, 1, lane_of(values, lane)); });
  });
}

Place BandLanes::spilled(Val vector) const {
  const Planes copy(frame_.machine.scratch, {vector.dtype(), frame_.rows.lanes()}, 1);
  copy.store({b_.index(0)}, vector);
  return copy.as_place();
}

Val BandLanes::by_lane(Val indices, DType dtype, const std::function<Val(Val)>& read) const {
  const int lanes = indices.lanes();
  if (lanes == 1) return read(indices);
  const Place each = spilled(indices);
  if (lanes <= kMostUnrolledLanes) {
    Vals scalars(lanes);
    for (int lane = 0; lane < lanes; ++lane) scalars[lane] = read(lane_of(each, b_.index(lane)));
    return b_.pack(scalars);
  }
  const Planes found(frame_.machine.scratch, {dtype, lanes}, 1);
  b_.loop(b_.index(0), b_.index(lanes), 1, [&](Val lane) {
    found.as_place().item(lane).store({b_.index(0)}, 0, 1, read(lane_of(each, lane)));
  });
  return found.load({b_.index(0)});
}

}  // namespace tiga::cpu
