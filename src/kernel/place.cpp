#include "kernel/place.h"

namespace tiga::kernel {
namespace {

std::int64_t lane_stride(const View& view) {
  return view.strides.empty() ? 0 : view.strides.back();
}

}  // namespace

Indexing indexing_of(const ir::Node& node) {
  if (node.op == ir::Op::Offset) return Indexing::Position;
  return node.type.domain == ir::kUniform ? Indexing::Fixed : Indexing::Id;
}

Place Place::rows(Val base, Indexing indexing, const ir::Type& type) {
  return {base, indexing, type.dtype, type.size(),
          base.builder().constant(Scalar::integer(type.bytes()), kIndex)};
}

Place Place::item(Val index) const {
  Place place = *this;
  place.indexing = Indexing::Fixed;
  if (indexing == Indexing::Fixed) return place;
  Builder& b = base.builder();
  place.base = b.offset(base, b.cast(index, DType::I64) * b.cast(item_stride, DType::I64), 1);
  return place;
}

Val Place::address(const Element& element) const {
  Builder& b = base.builder();
  if (plane_stride.present())
    return b.offset(base, (element.moving + element.fixed) * plane_stride, 1);
  return b.offset(b.offset(base, element.moving, size_of(dtype)), element.fixed * size_of(dtype));
}

Val Place::load(const Element& first, std::int64_t stride, int lanes) const {
  Builder& b = base.builder();
  if (held.present()) return held;
  if (stride == 0) lanes = 1;
  if (lanes == 1 || (stride == 1 && !plane_stride.present())) {
    const Type type{dtype, lanes};
    return read_only ? b.read(address(first), type) : b.load(address(first), type);
  }
  Vals scalars;
  for (int lane = 0; lane < lanes; ++lane) {
    scalars.push_back(load({first.moving, first.fixed + (lane * stride)}, 0, 1));
  }
  return b.pack(scalars);
}

void Place::store(const Element& first, std::int64_t stride, int lanes, Val value) const {
  Builder& b = base.builder();
  value = b.splat(value, lanes);
  if (lanes == 1 || (stride == 1 && !plane_stride.present())) return b.store(address(first), value);
  for (int lane = 0; lane < lanes; ++lane) {
    b.store(address({first.moving, first.fixed + (lane * stride)}), b.extract(value, lane));
  }
}

Val Place::load(const View& view, const Point& point) const {
  return load(locate(base.builder(), view, point), lane_stride(view), point.lanes);
}

void Place::store(const View& view, const Point& point, Val value) const {
  store(locate(base.builder(), view, point), lane_stride(view), point.lanes, value);
}

}  // namespace tiga::kernel
