#include "cpu/place.h"

namespace tiga::cpu {
namespace {

/// A copy is bound by memory, and gains nothing from longer strips.
constexpr int kCopyUnroll = 4;

std::int64_t lane_stride(const kernel::View& view) {
  return view.strides.empty() ? 0 : view.strides.back();
}

}  // namespace

Place Place::rows(Val base, Indexing indexing, const ir::Type& type) {
  return {base, indexing, type.dtype, type.size(), base.builder().index(type.bytes())};
}

Place Place::item(Val index) const {
  Place place = *this;
  place.indexing = Indexing::Fixed;
  if (indexing != Indexing::Fixed) place.base = base.builder().offset(base, index * item_stride, 1);
  return place;
}

Val Place::address(const Element& element) const {
  kernel::Builder& b = base.builder();
  if (plane_stride.present())
    return b.offset(base, (element.moving + element.fixed) * plane_stride, 1);
  return b.offset(b.offset(base, element.moving, size_of(dtype)), element.fixed * size_of(dtype));
}

Val Place::load(const Element& first, std::int64_t stride, int lanes) const {
  kernel::Builder& b = base.builder();
  if (stride == 0) lanes = 1;
  if (lanes == 1 || (stride == 1 && !plane_stride.present())) {
    const kernel::Type type{dtype, lanes};
    return read_only ? b.read(address(first), type) : b.load(address(first), type);
  }
  Vals scalars;
  for (int lane = 0; lane < lanes; ++lane) {
    scalars.push_back(load({first.moving, first.fixed + (lane * stride)}, 0, 1));
  }
  return b.pack(scalars);
}

void Place::store(const Element& first, std::int64_t stride, int lanes, Val value) const {
  kernel::Builder& b = base.builder();
  value = b.splat(value, lanes);
  if (lanes == 1 || (stride == 1 && !plane_stride.present())) return b.store(address(first), value);
  for (int lane = 0; lane < lanes; ++lane) {
    b.store(address({first.moving, first.fixed + (lane * stride)}), b.extract(value, lane));
  }
}

Val Place::load(const kernel::View& view, const Point& point) const {
  return load(locate(base.builder(), view, point), lane_stride(view), point.lanes);
}

void Place::store(const kernel::View& view, const Point& point, Val value) const {
  store(locate(base.builder(), view, point), lane_stride(view), point.lanes, value);
}

void copy_item(const Place& from, const Place& to, int lanes) {
  const kernel::Space space{from.size};
  const kernel::View all{0, {1}};
  for_each_strip(from.base.builder(), {space, {0}, lanes, kCopyUnroll},
                 [&](std::span<const Point> strip) {
                   for (const Point& point : strip) to.store(all, point, from.load(all, point));
                 });
}

}  // namespace tiga::cpu
