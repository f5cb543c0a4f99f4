#include "cuda/tree.h"

#include <bit>

#include "cuda/indices.h"
#include "support/arithmetic.h"

namespace tiga::cuda {
namespace {

using geometry::Points;

constexpr std::int64_t kLeafPoints = 8;
/// As in sources/tree.cu.
constexpr std::int64_t kCurveAxes = 6;
/// More points than this in one cell of the curve ask for another sort.
constexpr std::int64_t kCrowd = 64;
/// Each resolves some 2^13 times finer in three dimensions. Stopping costs time, but no edge.
constexpr int kMaxSorts = 12;

/// As in sources/tree.cu.
struct Curve {
  const void* order;
  const void* groups;
  const void* bounds;
  std::int64_t axes, bits;
};

struct Images {
  Indices coordinates, members, sources, offsets;
};

Indices taken(const Queue& queue, const Indices& from, const Indices& places) {
  Indices to = words(queue, places.size);
  take(queue, from, places, to);
  return to;
}

Images images_of(const Queue& queue, const Points& points, const geometry::Lattice& lattice,
                 bool wraps, const geometry::Room& room) {
  const Table cells(queue, lattice.table(), std::ssize(lattice.table()) / lattice.cells());
  const Indices ends = zeros(queue, points.count + 1);
  queue.launch(Utility::Search, "count_images", queue.grid_for(points.count), points, cells.view(),
               wraps, ends.data);
  queue.host().prefix_sum(ends);
  const std::int64_t count = DeviceIds(queue, ends).at(points.count);
  room.require_images(static_cast<double>(count), points.dims);
  Images images{words(queue, count * points.dims), words(queue, count), words(queue, count),
                queue.indices(count * points.dims, DType::I32)};
  queue.launch(Utility::Search, "write_images", queue.grid_for(count), points, cells.view(), wraps,
               ends.data, count, images.coordinates.data, images.members.data, images.sources.data,
               images.offsets.data);
  return images;
}

/// The points by their group, which is at first their member, and then along the curve.
Indices curve_order(const Queue& queue, const Points& points, Indices groups, std::int64_t count) {
  const Grid grid = queue.grid_for(points.count);
  const std::int64_t axes = std::min(points.dims, kCurveAxes);
  Indices order = taken(queue, {}, {.size = points.count});
  for (int sort = 0; sort < kMaxSorts && points.count > 0; ++sort) {
    const Indices bounds = words(queue, 2 * axes * count);
    queue.fill(bounds.data, 0xff, bounds.size * size_of(bounds.dtype));
    const std::int64_t free_bits = 63 - std::bit_width<std::uint64_t>(count - 1);
    Curve curve{order.data, groups.data, bounds.data, axes,
                std::clamp<std::int64_t>(free_bits / axes, 1, 30)};
    const Indices keys = words(queue, points.count);
    queue.launch(Utility::Search, "bound_groups", grid, points, curve);
    queue.launch(Utility::Search, "find_keys", grid, points, curve, keys.data);
    const Indices moves = queue.host().sorted_order(keys);
    order = taken(queue, order, moves);
    curve.order = order.data;

    const Indices is_crowded = zeros(queue, 1);
    groups = words(queue, points.count);
    queue.launch(Utility::Search, "mark_groups", grid, points, curve,
                 taken(queue, keys, moves).data, kCrowd, groups.data, is_crowded.data);
    if (DeviceIds(queue, is_crowded).at(0) == 0) break;
    queue.host().prefix_sum(groups);
    count = DeviceIds(queue, groups).at(points.count - 1) + 1;
  }
  return order;
}

}  // namespace

Indices zeros(const Queue& queue, std::int64_t count) {
  Indices array = words(queue, count);
  queue.fill(array.data, 0, count * size_of(array.dtype));
  return array;
}

Table::Table(const Queue& queue, std::span<const double> values, std::int64_t row_size)
    : values_(words(queue, std::ssize(values))),
      stride_(std::ssize(values) > row_size ? row_size : 0) {
  queue.copy(values_.data, values.data(), static_cast<std::int64_t>(values.size_bytes()));
}

Tree::Tree(const Queue& queue, Points points, std::int64_t members,
           const geometry::Lattice* lattice, bool wraps, const geometry::Room& room) {
  Images images;
  if (lattice != nullptr && !lattice->empty()) {
    images = images_of(queue, points, *lattice, wraps, room);
    points = {static_cast<const double*>(images.coordinates.data),
              static_cast<const std::int64_t*>(images.members.data), images.sources.size,
              points.dims};
  }
  const Indices groups = zeros(queue, points.count);
  if (points.members != nullptr)
    queue.copy(groups.data, points.members, points.count * size_of(groups.dtype));
  const Indices order = keep(curve_order(queue, points, groups, members));
  const Indices starts = keep(words(queue, members + 1));
  queue.launch(Utility::Graph, "find_offsets", queue.grid_for(members + 1), groups, order,
               points.count, members, starts);

  const auto leaves =
      static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(ceil_div(points.count, kLeafPoints)));
  view_ = {.points = keep(words(queue, points.count * points.dims)).data,
           .boxes = keep(words(queue, 4 * leaves * points.dims)).data,
           .least_ids = keep(words(queue, 2 * leaves)).data,
           .order = order.data,
           .ids = keep(taken(queue, images.sources, order)).data,
           .offsets = keep(images.offsets).data,
           .starts = starts.data,
           .count = points.count,
           .dims = points.dims,
           .leaves = leaves,
           .leaf_points = kLeafPoints};
  queue.launch(Utility::Search, "bound_leaves", queue.grid_for(leaves), points, view_);
  for (std::int64_t count = leaves / 2; count > 0; count /= 2)
    queue.launch(Utility::Search, "bound_level", queue.grid_for(count), view_, count);
}

}  // namespace tiga::cuda
