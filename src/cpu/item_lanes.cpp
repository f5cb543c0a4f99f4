#include "cpu/item_lanes.h"

#include "cpu/lanes.h"

namespace tiga::cpu {

namespace {

/// Among loads at random the hardware loses track of the arrays that are read in order. Fetching
/// those this many vectors ahead makes a scalar weighted sum a quarter faster.
constexpr std::int64_t kStreamAhead = 32;

void prefetch_stream(const Machine& machine, Val address) {
  kernel::Builder& b = machine.builder;
  b.prefetch(b.offset(address, kStreamAhead * machine.target.vector_bytes));
}

/// A vector for each feature of the short rows that lie end to end from `address`.
Vals load_interleaved(Val address, kernel::Type type, int features) {
  kernel::Builder& b = address.builder();
  Vals parts;
  for (std::int64_t index = 0; index < features; ++index)
    parts.push_back(b.load(b.offset(address, index * type.lanes * size_of(type.dtype)), type));
  Vals columns(features, parts[0]);
  for (int feature = 0; feature < features; ++feature) {
    // Each further part fills in its lanes, and those that are filled stay.
    for (int index = 1; index < features; ++index) {
      std::vector<std::int64_t> picks;
      for (int lane = 0; lane < type.lanes; ++lane) {
        const int element = lane * features + feature;
        if (element / type.lanes == index) {
          picks.push_back(type.lanes + element % type.lanes);
        } else {
          picks.push_back(index == 1 && element < type.lanes ? element : lane);
        }
      }
      columns[feature] = b.shuffle({columns[feature], parts[index]}, std::move(picks));
    }
  }
  return columns;
}

}  // namespace

Val ItemLanes::load(ir::Value /*value*/, const Place& place, const kernel::View& view,
                    ir::Value gather) {
  kernel::Builder& b = frame_.builder();
  const Element element{b.index(0), view.base};
  if (place.indexing == Indexing::Fixed) return place.load(element, 0, 1);
  if (place.plane_stride.present()) {
    return b.load(place.item(slot_).address(element), {place.dtype, frame_.machine.lanes});
  }
  const std::int64_t first = view.base / kLaneGroup * kLaneGroup;
  Vals& group = groups_[{&place, gather, first}];
  if (group.empty()) group = load_group(place, first, gather);
  return group[view.base - first];
}

/// Loads up to four neighbouring features of each item at once, and transposes them. Even for one
/// feature, plain loads are level with a hardware gather or ahead of it.
Vals ItemLanes::load_group(const Place& place, std::int64_t first, ir::Value gather) const {
  kernel::Builder& b = frame_.builder();
  const Items& block = frame_.block;
  const int lanes = frame_.machine.lanes;
  const auto features = static_cast<int>(std::min<std::int64_t>(place.size - first, kLaneGroup));
  const auto by_lane = [&](auto index_of) {
    Vals items;
    for (int lane = 0; lane < lanes; ++lane) {
      items.push_back(place.item(index_of(lane)).load({b.index(0), first}, 1, features));
    }
    return transpose(items);
  };
  if (gather) {
    const ir::Map map = frame_.program[gather].attrs.map;
    const Topology& graph = block.topology.value();
    if (map != graph.map)
      prefetch_stream(frame_.machine, graph.address(graph.neighbours, block.first + slot_));
    return by_lane([&](int lane) { return block.endpoint(map, slot_ + lane); });
  }

  const Val start = place.indexing == Indexing::Slot ? b.index(0) : block.first;
  const auto in_order = [&] {
    if (block.topology) prefetch_stream(frame_.machine, place.item(start + slot_).base);
    Val is_dense = equal(place.item_stride, features * size_of(place.dtype)) &
                   equal(b.index(place.size), features);
    if (features > 1) is_dense = is_dense & (remaining() >= lanes);
    return b.branch(
        is_dense,
        [&] {
          const Val address = place.item(start + slot_).base;
          if (features > 1) return load_interleaved(address, {place.dtype, lanes}, features);
          return Vals{b.load(address, {place.dtype, lanes}, remaining())};
        },
        [&] { return by_lane([&](int lane) { return start + clamped(lane); }); });
  };
  if (!block.topology || place.indexing != Indexing::Id) return in_order();
  const auto by_id = [&] {
    prefetch_stream(frame_.machine,
                    block.topology->address(block.topology->edge_ids, start + slot_));
    return by_lane([&](int lane) { return block.topology->stored_id(start + slot_ + lane); });
  };
  return b.branch(block.topology->fields_by_id, by_id, in_order);
}

Val ItemLanes::look_up(const ir::Node& lookup, const kernel::View& view) {
  kernel::Builder& b = frame_.builder();
  Vals found;
  for (int lane = 0; lane < frame_.machine.lanes; ++lane) {
    const Place row = frame_.table_row(frame_.place_of(lookup.operands[0]), lookup.type.size(),
                                       lookup.operands[1], clamped(lane));
    found.push_back(row.load({b.index(0), view.base}, 0, 1));
  }
  return b.pack(found);
}

Val ItemLanes::ids() {
  Vals ids;
  for (int lane = 0; lane < frame_.machine.lanes; ++lane)
    ids.push_back(frame_.block.id(slot_ + lane));
  return frame_.builder().pack(ids);
}

Val ItemLanes::where_valid(Val mask) {
  return (frame_.builder().lane_ids({DType::I64, frame_.machine.lanes}) < remaining()) & mask;
}

}  // namespace tiga::cpu
