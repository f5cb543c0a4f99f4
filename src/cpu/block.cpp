#include "cpu/block.h"

namespace tiga::cpu {

Val Topology::read(Val array, Val index) const {
  kernel::Builder& b = array.builder();
  return b.cast(b.read(address(array, index), {index_type}), DType::I64);
}

Val Block::id(Val slot) const { return topology ? topology->edge_id(first + slot) : first + slot; }

Val Block::endpoint(ir::Map map, Val slot, Val row) const {
  const Topology& graph = topology.value();
  if (map != graph.map) return graph.neighbour(first + slot);
  if (row.present()) return row;
  kernel::Builder& b = first.builder();
  const DType dtype = graph.index_type;
  return b.cast(b.load(b.offset(rows, slot, size_of(dtype)), {dtype}), DType::I64);
}

Place Block::item_of(const Place& place, Val slot) const {
  return place.item(place.indexing == Indexing::Id ? id(slot) : slot);
}

void Block::for_each_segment(const std::function<void(const Segment&)>& body) const {
  kernel::Builder& b = first.builder();
  b.loop(first_row, end_row, 1, {b.index(0)}, [&](Val row, const Vals& begin) {
    const Val end = min(topology.value().row_start(row + 1) - first, count);
    body({row, begin[0], end, not_equal(row, continued_row)});
    return Vals{end};
  });
}

void Block::list_rows(int lanes) const {
  kernel::Builder& b = first.builder();
  const DType dtype = topology.value().index_type;
  const auto fill = [&](Val slot, Val row) {
    b.store(b.offset(rows, slot, size_of(dtype)), b.splat(b.cast(row, dtype), lanes));
  };
  // A row's last store runs over into the next rows' slots, which are written after it.
  for_each_segment([&](const Segment& segment) {
    b.loop(segment.begin, segment.end, lanes, [&](Val slot) { fill(slot, segment.row); });
  });
  fill(count, first_row);
}

}  // namespace tiga::cpu
