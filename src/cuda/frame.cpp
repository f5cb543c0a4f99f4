#include "cuda/frame.h"

#include <algorithm>
#include <numeric>

namespace tiga::cuda {
namespace {

bool is_aligned(const Place& place, const View& view, const Point& point) {
  if (point.lanes == 1 || view.strides.back() != 1) return true;
  const auto is_whole = [&](std::int64_t elements) { return elements % point.lanes == 0; };
  return is_whole(place.size) && is_whole(view.base) &&
         std::ranges::all_of(std::span(view.strides).first(view.strides.size() - 1), is_whole);
}

}  // namespace

Val load(const Place& place, const View& view, const Point& point) {
  if (is_aligned(place, view, point)) return place.load(view, point);
  const auto [moving, fixed] = locate(place.base.builder(), view, point);
  Vals scalars;
  for (int lane = 0; lane < point.lanes; ++lane)
    scalars.push_back(place.load({moving, fixed + lane}, 0, 1));
  return place.base.builder().pack(scalars);
}

void store(const Place& place, const View& view, const Point& point, Val value) {
  if (is_aligned(place, view, point)) return place.store(view, point, value);
  Builder& b = place.base.builder();
  const auto [moving, fixed] = locate(b, view, point);
  for (int lane = 0; lane < point.lanes; ++lane) {
    place.store({moving, fixed + lane}, 0, 1, b.extract(b.splat(value, point.lanes), lane));
  }
}

Val ThreadLanes::load(ir::Value /*value*/, const Place& place, const View& view, ir::Value gather) {
  Builder& b = frame_.builder();
  const Place item =
      gather ? place.item(frame_.block.endpoint(frame_.program[gather].attrs.map, slot_, row_))
             : frame_.block.item_of(place, slot_);
  if (!view.strides.empty() || !place.read_only) return cuda::load(item, view, point_);
  // A thread that has a whole narrow item wants this feature's neighbours too.
  const auto lanes = static_cast<int>(std::gcd(place.size, frame_.machine.lanes));
  const auto lane = static_cast<int>(view.base % lanes);
  return b.extract(item.load({b.index(0), view.base - lane}, 1, lanes), lane);
}

Val ThreadLanes::offsets(const View& view) {
  Builder& b = frame_.builder();
  const Element first = locate(b, view, point_);
  const Val start = b.cast(first.moving + first.fixed, DType::I32);
  if (point_.lanes == 1) return start;
  return (b.lane_ids({DType::I32, point_.lanes}) * view.strides.back()) + start;
}

Val ThreadLanes::look_up(const ir::Node& lookup, const View& view) {
  const Place& table = frame_.place_of(lookup.operands[0]);
  return cuda::load(frame_.table_row(table, lookup.type.size(), lookup.operands[1], slot_), view,
                    point_);
}

void ThreadLanes::report(ir::Fault fault, Val culprit, std::int64_t length) {
  frame_.builder().intrinsic("report",
                             {frame_.machine.status, culprit.with(static_cast<int>(fault)), culprit,
                              culprit.with(length)});
}

}  // namespace tiga::cuda
