#include "cpu/feature_lanes.h"

#include <algorithm>

#include "graph/index_array.h"

namespace tiga::cpu {
namespace {

/// Vectors of one array to have on their way, which cover the latency of memory: 48 rows of 64
/// floats on Zen 4, and 24 on Zen 3, where twice as many add up to a tenth.
constexpr std::int64_t kVectorsAhead = 192;
/// The most of a small array, whose rows go to the first-level cache. That takes a quarter off a
/// sum over 1.4 MB on Zen 4.
constexpr std::int64_t kFirstLevelBytes = 6144;
constexpr std::int64_t kNearest = 4;
constexpr std::int64_t kFarthest = 64;
static_assert(kFarthest < kIndexPadding, "the edges ahead are read unclamped");
/// On Zen 4 the second level takes a third off a sum over 25 MB, is level at 2 MB, and adds a
/// quarter at 1.4 MB.
constexpr std::int64_t kSmallArray = std::int64_t{2} << 20;

/// Edge fields count as large. On Zen 5 the first level takes a quarter off a sum over 25 MB, and
/// is level at 256 MB.
CacheLevel level_for_large_arrays(const Target& target) {
  return target.awaits_many_lines ? CacheLevel::First : CacheLevel::Second;
}

}  // namespace

class ItemCursor::FeatureLanes final : public VectorLanes {
 public:
  FeatureLanes(ItemCursor& cursor, const Point& point)
      : VectorLanes(cursor.frame_.machine), cursor_(cursor), point_(point) {}

  Val load(ir::Value value, const Place& place, const kernel::View& view,
           ir::Value gather) override {
    const Frame& frame = cursor_.frame_;
    const auto& topology = frame.block.topology;
    const bool at_random = topology && place.indexing == Indexing::Id &&
                           (!gather || frame.program[gather].attrs.map != topology->map);
    const ir::Value name = gather ? gather : value;
    if (at_random && !frame.fetched.contains(name)) {
      const auto [moving, begin] = locate(frame.builder(), view, point_);
      const std::int64_t end = begin + ((point_.lanes - 1) * view.strides.back()) + 1;
      const Run fresh{&place, gather, moving, begin, end};
      Run& run = cursor_.runs_.try_emplace({name, moving.reg()}, fresh).first->second;
      run.begin = std::min(run.begin, begin);
      run.end = std::max(run.end, end);
    }
    return cursor_.item_of(place, gather, cursor_.slot_).load(view, point_);
  }

  Val offsets(const kernel::View& view) override {
    kernel::Builder& b = cursor_.frame_.builder();
    const Element first = locate(b, view, point_);
    return (b.lane_ids({DType::I32, point_.lanes}) * view.strides.back()) +
           b.cast(first.moving + first.fixed, DType::I32);
  }

  Val look_up(const ir::Node& lookup, const kernel::View& view) override {
    const Frame& frame = cursor_.frame_;
    return frame
        .table_row(frame.place_of(lookup.operands[0]), lookup.type.size(), lookup.operands[1],
                   cursor_.slot_)
        .load(view, point_);
  }

  Val ids() override { return cursor_.frame_.block.id(cursor_.slot_); }
  Val where_valid(Val mask) override { return mask; }

 private:
  ItemCursor& cursor_;
  const Point& point_;
};

void ItemCursor::at(const Point& point, const std::function<void(Evaluator&)>& use) {
  FeatureLanes lanes(*this, point);
  Evaluator evaluator(frame_, space_, lanes);
  use(evaluator);
}

Place ItemCursor::item_of(const Place& place, ir::Value gather, Val slot) const {
  if (!gather) return frame_.block.item_of(place, slot);
  return place.item(frame_.block.endpoint(frame_.program[gather].attrs.map, slot, row_));
}

void ItemCursor::prefetch(std::set<ir::Value>& fetched) const {
  if (runs_.empty()) return;
  frame_.builder().when(!frame_.block.topology.value().is_local, [&] {
    for (const auto& [key, run] : runs_) {
      prefetch(run);
      fetched.insert(key.first);
    }
  });
}

void ItemCursor::prefetch(const Run& run) const {
  const std::int64_t element = size_of(run.place->dtype);
  const std::int64_t bytes = run.place->size * element;
  const std::int64_t far = kVectorsAhead * frame_.machine.target.vector_bytes;
  // A strided run may be far longer than what is read of it.
  const std::int64_t end = std::min(run.end, run.begin + (far / element));
  const bool straddles = bytes % kCacheLine != 0 && kCacheLine % bytes != 0;
  kernel::Builder& b = frame_.builder();
  const auto fetch = [&](CacheLevel level, std::int64_t on_their_way) {
    const std::int64_t distance =
        std::clamp(on_their_way / ((run.end - run.begin) * element), kNearest, kFarthest);
    const Place ahead = item_of(*run.place, run.gather, slot_ + distance);
    for (std::int64_t at = run.begin; at < end; at += kCacheLine / element)
      b.prefetch(ahead.address({run.moving, at}), level);
    if (straddles && end - run.begin > 1) b.prefetch(ahead.address({run.moving, end - 1}), level);
    return Vals{};
  };
  const Val others = frame_.block.topology.value().others;
  const Val is_small = run.gather ? others <= kSmallArray / bytes : b.constant({}, {DType::Bool});
  b.branch(
      is_small, [&] { return fetch(CacheLevel::First, std::min(far, kFirstLevelBytes)); },
      [&] { return fetch(level_for_large_arrays(frame_.machine.target), far); });
}

}  // namespace tiga::cpu
