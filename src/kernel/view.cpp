#include "kernel/view.h"

#include <algorithm>

#include "support/error.h"

namespace tiga::kernel {
namespace {

using ir::Op;
using ir::Shape;
using Outcome = std::variant<std::vector<Access>, Split, Conflict>;

/// Position q of a result of `shape` is element `dot(strides, q)` of the operand.
struct IndexMap {
  Shape shape, strides;
};

/// The same map on the fewest axes, so that it asks the least of a view.
IndexMap coalesce(const IndexMap& map) {
  IndexMap merged;
  for (std::size_t axis = 0; axis < map.shape.size(); ++axis) {
    if (map.shape[axis] == 1) continue;
    if (!merged.shape.empty() && merged.strides.back() == map.strides[axis] * map.shape[axis]) {
      merged.shape.back() *= map.shape[axis];
      merged.strides.back() = map.strides[axis];
    } else {
      merged.shape.push_back(map.shape[axis]);
      merged.strides.push_back(map.strides[axis]);
    }
  }
  return merged;
}

/// A view's offsets are numbers whose digits are positions in the result. The view carries over to
/// the operand if no digit can overflow into the next while the loops run.
std::optional<View> compose(const View& view, const Space& space, const IndexMap& map) {
  const Shape places = ir::strides_of(map.shape);
  View composed{0, Shape(space.size())};
  for (std::size_t j = 0; j < places.size(); ++j) {
    const auto digit = [&](std::int64_t offset) { return offset / places[j] % map.shape[j]; };
    std::int64_t highest = digit(view.base);
    composed.base += highest * map.strides[j];
    for (std::size_t i = 0; i < space.size(); ++i) {
      highest += digit(view.strides[i]) * (space[i] - 1);
      composed.strides[i] += digit(view.strides[i]) * map.strides[j];
    }
    if (highest >= map.shape[j]) return std::nullopt;
  }
  return composed;
}

Outcome find_split(const View& view, const Space& space, const Shape& shape) {
  for (const std::int64_t place : ir::strides_of(shape)) {
    for (std::size_t axis = 0; axis < space.size(); ++axis) {
      const std::int64_t stride = view.strides[axis];
      if (stride == 0 || place <= stride || place % stride != 0) continue;
      const std::int64_t inner = place / stride;
      if (inner < space[axis] && space[axis] % inner == 0) return Split{axis, inner};
    }
  }
  return Conflict{};
}

/// Accesses to `operand` through `map`, one for each of the offsets `first + i * step`.
Outcome through(ir::Value operand, const View& view, const Space& space, const IndexMap& map,
                std::int64_t first = 0, std::int64_t count = 1, std::int64_t step = 0) {
  const IndexMap merged = coalesce(map);
  const std::optional<View> composed = compose(view, space, merged);
  if (!composed) return find_split(view, space, merged.shape);
  std::vector<Access> accesses(count, {operand, *composed});
  for (std::int64_t i = 0; i < count; ++i) accesses[i].view.base += first + (i * step);
  return accesses;
}

Outcome into_part(const ir::Program& program, const ir::Node& node, const View& view,
                  const Space& space) {
  const Shape whole = around(node.type.shape, node.attrs.axis);
  const std::optional<View> along = compose(view, space, {whole, {0, 1, 0}});
  if (!along) return Conflict{};
  std::int64_t last = along->base;
  for (std::size_t i = 0; i < space.size(); ++i) last += along->strides[i] * (space[i] - 1);

  std::int64_t start = 0;
  for (const ir::Value part : node.operands) {
    const std::int64_t extent = program.type(part).shape[node.attrs.axis];
    if (along->base >= start && last < start + extent) {
      return through(part, view, space, {whole, {extent * whole[2], whole[2], 1}},
                     -start * whole[2]);
    }
    start += extent;
  }
  return Conflict{};
}

}  // namespace

void Split::apply(Space& space) const {
  space[axis] /= inner;
  space.insert(space.begin() + static_cast<std::ptrdiff_t>(axis) + 1, inner);
}

void Split::apply(View& view) const {
  const std::int64_t stride = view.strides[axis];
  view.strides.insert(view.strides.begin() + static_cast<std::ptrdiff_t>(axis), stride * inner);
}

Outcome operands_at(const ir::Program& program, const Access& access, const Space& space) {
  const ir::Node& node = program[access.value];
  const ir::Attributes& attrs = node.attrs;
  const ir::Value x = node.operands.at(0);
  const Shape& from = program.type(x).shape;
  IndexMap map{node.type.shape, ir::strides_of(from)};
  switch (node.op) {
    case Op::Broadcast:
      for (std::size_t axis = 0; axis < from.size(); ++axis) {
        if (from[axis] == 1) map.strides[axis] = 0;
      }
      return through(x, access.view, space, map);
    case Op::Transpose:
      std::ranges::transform(attrs.shape, map.strides.begin(),
                             [strides = map.strides](std::int64_t axis) { return strides[axis]; });
      return through(x, access.view, space, map);
    case Op::Slice:
      return through(x, access.view, space, map, attrs.index * map.strides[attrs.axis]);
    case Op::Fold:
      return through(x, access.view, space, map, 0, from[attrs.axis], map.strides[attrs.axis]);
    case Op::Concat: return into_part(program, node, access.view, space);
    default: break;
  }
  std::vector<Access> accesses;
  accesses.reserve(node.operands.size());
  for (const ir::Value operand : node.operands) accesses.push_back({operand, access.view});
  return accesses;
}

Shape around(const Shape& shape, std::size_t axis) {
  const std::span<const std::int64_t> extents(shape);
  return {ir::size_of(extents.first(axis)), shape.at(axis), ir::size_of(extents.subspan(axis + 1))};
}

}  // namespace tiga::kernel
