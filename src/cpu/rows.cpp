#include "cpu/rows.h"

namespace tiga::cpu {

using namespace kernel;

void for_each_segment(const Items& block, const std::function<void(const Segment&)>& body) {
  Builder& b = block.first.builder();
  b.loop(block.first_row, block.end_row, 1, {b.index(0)}, [&](Val row, const Vals& begin) {
    const Val end = min(block.topology.value().row_start(row + 1) - block.first, block.count);
    body({row, begin[0], end, not_equal(row, block.continued_row)});
    return Vals{end};
  });
}

void list_rows(const Items& block, int lanes) {
  Builder& b = block.first.builder();
  const DType dtype = block.topology.value().index_type;
  const auto fill = [&](Val slot, Val row) {
    b.store(b.offset(block.rows, slot, size_of(dtype)), b.splat(b.cast(row, dtype), lanes));
  };
  // A row's last store runs over into the next rows' slots, which are written after it.
  for_each_segment(block, [&](const Segment& segment) {
    b.loop(segment.begin, segment.end, lanes, [&](Val slot) { fill(slot, segment.row); });
  });
  fill(block.count, block.first_row);
}

}  // namespace tiga::cpu
