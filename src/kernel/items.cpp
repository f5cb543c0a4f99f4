#include "kernel/items.h"

namespace tiga::kernel {

Val Topology::read(Val array, Val index) const {
  Builder& b = array.builder();
  return b.to_index(b.read(address(array, index), {index_type}));
}

Val Items::id(Val slot) const { return topology ? topology->edge_id(first + slot) : first + slot; }

Val Items::endpoint(ir::Map map, Val slot, Val row) const {
  const Topology& graph = topology.value();
  if (map != graph.map) return graph.neighbour(first + slot);
  if (row.present()) return row;
  Builder& b = first.builder();
  const DType dtype = graph.index_type;
  return b.to_index(b.load(b.offset(rows, slot, size_of(dtype)), {dtype}));
}

Place Items::item_of(const Place& place, Val slot) const {
  if (place.indexing == Indexing::Position) return place.item(first + slot);
  if (place.indexing != Indexing::Id) return place.item(slot);
  return place.item(topology ? topology->field_item(first + slot) : first + slot);
}

}  // namespace tiga::kernel
