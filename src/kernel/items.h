// The items that stages run over: consecutive nodes, or consecutive positions of an adjacency. A
// block of edges crosses row ends, since most rows are shorter than a few vectors.
#pragma once

#include <optional>

#include "kernel/place.h"

namespace tiga::kernel {

/// How rows list their edges. A new kind of graph changes this, and nothing that uses it.
struct Topology {
  ir::Map map;
  DType index_type = DType::I32;
  Val offsets, neighbours;
  /// Readable even where `has_ids` is false and each edge's id is its position.
  Val edge_ids, has_ids;
  /// Whether edge fields are indexed by those ids, and not by position.
  Val fields_by_id;
  /// Whether the neighbours are near enough to each other that prefetching them would only cost.
  Val is_local;
  /// Whether nearly every row is as long as the one before. Only the CPU says.
  Val is_regular;
  /// The nodes that the neighbours are among. Likewise.
  Val others;

  [[nodiscard]] Val row_start(Val row) const { return read(offsets, row); }
  [[nodiscard]] Val neighbour(Val position) const { return read(neighbours, position); }
  [[nodiscard]] Val stored_id(Val position) const { return read(edge_ids, position); }
  [[nodiscard]] Val edge_id(Val position) const {
    return select(has_ids, stored_id(position), position);
  }

  [[nodiscard]] Val field_item(Val position) const {
    return select(fields_by_id, stored_id(position), position);
  }

  [[nodiscard]] Val address(Val array, Val index) const {
    return array.builder().offset(array, index, size_of(index_type));
  }

 private:
  [[nodiscard]] Val read(Val array, Val index) const;
};

/// The part of one row that lies in a block.
struct Segment {
  Val row;
  /// Slots in the block.
  Val begin, end;
  /// False where an earlier block began the row.
  Val is_first;
};

struct Items {
  /// The first node or position, and how many there are. A block of edges may be empty.
  Val first, count;

  /// The rest is for edges only.
  std::optional<Topology> topology;
  /// The rows that have a segment here, empty ones too.
  Val first_row, end_row;
  /// The first row if an earlier block began it, and otherwise -1. Absent if none ever does.
  Val continued_row;
  /// The row whose results are in slot 0 of their places.
  Val base_row;
  /// Scratch with the row of each slot, if a stage needs that.
  Val rows;

  [[nodiscard]] Val id(Val slot) const;
  /// The node that `map` sends an edge to. `row`, if present, is the edge's row.
  [[nodiscard]] Val endpoint(ir::Map map, Val slot, Val row = {}) const;
  /// The item of `place` that belongs to a slot.
  [[nodiscard]] Place item_of(const Place& place, Val slot) const;
};

}  // namespace tiga::kernel
