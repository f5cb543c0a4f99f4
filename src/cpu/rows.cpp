#include "cpu/rows.h"

#include "cpu/lanes.h"

namespace tiga::cpu {

using namespace kernel;

namespace {

Val end_of(const Items& block, Val row) {
  return min(block.topology.value().row_start(row + 1) - block.first, block.count);
}

Val begins_here(const Items& block, Val row) {
  if (block.continued_row.present()) return not_equal(row, block.continued_row);
  return row.builder().constant(Scalar::integer(1), {DType::Bool});
}

/// Returns the slot at which the next row begins.
Vals each_alone(const Items& block, Val first_row, Val end_row, Val first_slot,
                const std::function<void(const Segment&)>& body) {
  return block.first.builder().loop(first_row, end_row, 1, {first_slot},
                                    [&](Val row, const Vals& begin) {
                                      const Val end = end_of(block, row);
                                      body({row, begin[0], end, begins_here(block, row)});
                                      return Vals{end};
                                    });
}

}  // namespace

void for_each_segment(const Items& block, const std::function<void(const Segment&)>& body) {
  each_alone(block, block.first_row, block.end_row, block.first.builder().index(0), body);
}

void for_each_segment(const Items& block, int longest,
                      const std::function<void(std::span<const Segment>)>& together,
                      const std::function<void(const Segment&)>& alone) {
  Builder& b = block.first.builder();
  const Val yes = b.constant(Scalar::integer(1), {DType::Bool});
  b.loop(block.first_row, block.end_row, kLaneGroup, {b.index(0)}, [&](Val row, const Vals& begin) {
    const Val end_row = row + kLaneGroup;
    const auto singly = [&] {
      return each_alone(block, row, min(end_row, block.end_row), begin[0], alone);
    };
    // A row before the last ends within the block.
    return b.branch((end_row < block.end_row) & begins_here(block, row),
                    [&] {
                      std::vector<Segment> segments;
                      Val excess = b.index(0);
                      for (int i = 0; i < kLaneGroup; ++i) {
                        const Val start = i == 0 ? begin[0] : segments.back().end;
                        const Val end =
                            block.topology.value().row_start(row + (i + 1)) - block.first;
                        segments.push_back({row + i, start, end, yes});
                        excess = excess | (start + longest - end);
                      }
                      const auto at_once = [&] {
                        together(segments);
                        return Vals{segments.back().end};
                      };
                      return b.branch(excess >= 0, at_once, singly);
                    },
                    singly);
  });
}

void list_rows(const Items& block, int lanes) {
  Builder& b = block.first.builder();
  const DType dtype = block.topology.value().index_type;
  const auto fill = [&](Val slot, Val row) {
    b.store(b.offset(block.rows, slot, size_of(dtype)), b.splat(b.cast(row, dtype), lanes));
  };
  // A row's last store runs over into the next rows' slots, which are written after it.
  for_each_segment(
      block, lanes,
      [&](std::span<const Segment> segments) {
        for (const Segment& segment : segments) fill(segment.begin, segment.row);
      },
      [&](const Segment& segment) {
        b.loop(segment.begin, segment.end, lanes, [&](Val slot) { fill(slot, segment.row); });
      });
  fill(block.count, block.first_row);
}

}  // namespace tiga::cpu
