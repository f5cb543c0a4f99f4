#include "geometry/images.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace tiga::geometry {
namespace {

constexpr std::int64_t kPointGrain = 4096;

// std::floor is a call where the build may not assume SSE4.
std::int32_t floor_of(double x) {
  const auto whole = static_cast<std::int32_t>(x);
  return whole - (x < whole ? 1 : 0);
}

/// How many of one row of its cell a point is from the origin.
[[gnu::always_inline]] inline double fraction_of(const double* point, const double* cell,
                                                 std::int64_t dims, std::int64_t row) {
  double fraction = 0;
#pragma GCC unroll 3
  for (std::int64_t axis = 0; axis < dims; ++axis)
    fraction += point[axis] * cell[(dims + row) * dims + axis];
  return fraction;
}

/// A point's offsets along one row of its cell.
struct Range {
  std::int32_t low = 0;
  std::int32_t count = 1;
  std::int32_t home = 0;
};

[[gnu::always_inline]] inline Range range_of(const double* point, const double* cell,
                                             std::int64_t dims, std::int64_t row, Reach reach) {
  const double margin = cell[2 * dims * dims + row];
  if (margin == 0) return {};
  const double fraction = fraction_of(point, cell, dims, row);
  const std::int32_t home = -floor_of(fraction);
  const double inside = fraction + home;
  if (reach == Reach::Cell || std::min(inside, 1 - inside) > margin) return {home, 1, home};
  const std::int32_t low = -floor_of(fraction + margin);
  return {low, floor_of(1 + margin - fraction) - low + 1, home};
}

/// The common point, which lies in the cell and out of the cutoff's reach of every face.
[[gnu::always_inline]] inline bool is_interior(const double* point, const double* cell,
                                               std::int64_t dims) {
  int near_faces = 0;
#pragma GCC unroll 3
  for (std::int64_t row = 0; row < dims; ++row) {
    const double fraction = fraction_of(point, cell, dims, row);
    const double margin = cell[2 * dims * dims + row];
    near_faces += static_cast<int>(margin != 0) &
                  static_cast<int>(std::min(fraction, 1 - fraction) <= margin);
  }
  return near_faces == 0;
}

std::int64_t count_images(const double* point, const double* cell, auto known_dims) {
  const std::int64_t dims = known_dims;
  if (is_interior(point, cell, dims)) return 1;
  std::int64_t count = 1;
#pragma GCC unroll 3
  for (std::int64_t row = 0; row < dims; ++row)
    count *= range_of(point, cell, dims, row, Reach::Cutoff).count;
  return count;
}

/// Returns the number of the next image.
std::int64_t write_images(const Points& points, std::int64_t id, const double* cell,
                          auto known_dims, Reach reach, const Images& images, std::int64_t next) {
  const std::int64_t dims = known_dims;
  const double* point = points.coordinates + id * dims;
  if (is_interior(point, cell, dims)) {
    std::int32_t* record = &images.records[next * (Images::kOffset + dims)];
#pragma GCC unroll 3
    for (std::int64_t axis = 0; axis < dims; ++axis) {
      images.coordinates[next * dims + axis] = point[axis];
      record[Images::kOffset + axis] = 0;
    }
    record[Images::kSource] = static_cast<std::int32_t>(id);
    record[Images::kIsHome] = 1;
    if (points.members != nullptr) images.members[next] = points.members[id];
    return next + 1;
  }
  std::array<Range, kMaxPeriodicDims> ranges;
  std::array<std::int32_t, kMaxPeriodicDims> offset{};
  std::int64_t count = 1;
#pragma GCC unroll 3
  for (std::int64_t row = 0; row < dims; ++row) {
    ranges[row] = range_of(point, cell, dims, row, reach);
    offset[row] = ranges[row].low;
    count *= ranges[row].count;
  }
  for (const std::int64_t end = next + count; next < end; ++next) {
    std::int32_t* record = &images.records[next * (Images::kOffset + dims)];
    bool is_home = true;
#pragma GCC unroll 3
    for (std::int64_t axis = 0; axis < dims; ++axis) {
      double moved = 0;
#pragma GCC unroll 3
      for (std::int64_t row = 0; row < dims; ++row) moved += offset[row] * cell[row * dims + axis];
      images.coordinates[next * dims + axis] = point[axis] + moved;
      record[Images::kOffset + axis] = offset[axis];
      is_home &= offset[axis] == ranges[axis].home;
    }
    record[Images::kSource] = static_cast<std::int32_t>(id);
    record[Images::kIsHome] = is_home ? 1 : 0;
    if (points.members != nullptr) images.members[next] = points.members[id];
    if (next + 1 == end) continue;
    for (std::int64_t row = 0; ++offset[row] == ranges[row].low + ranges[row].count; ++row)
      offset[row] = ranges[row].low;
  }
  return next;
}

}  // namespace

Images images_of(const Points& points, const Lattice& lattice, Reach reach, const Room& room,
                 const Workers& workers) {
  std::vector<std::int64_t> starts(ceil_div(points.count, kPointGrain) + 1);
  parallel_ranges(points.count, kPointGrain, workers, [&](std::int64_t first, std::int64_t end) {
    std::int64_t& count = starts[first / kPointGrain + 1];
    count = reach == Reach::Cell ? end - first : with_dims(points.dims, [&](auto dims) {
      std::int64_t sum = 0;
      for (std::int64_t id = first; id < end; ++id) {
        const double* cell = lattice.of(points.member(id));
        sum += count_images(points.coordinates + id * dims, cell, dims);
      }
      return sum;
    });
  });
  room.require_images(std::accumulate(starts.begin(), starts.end(), 0.0), points.dims);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  const std::int64_t count = starts.back();
  Images images{.coordinates = Array<double>(count * points.dims),
                .members = Array<std::int64_t>(points.members != nullptr ? count : 0),
                .records = Array<std::int32_t>(count * (Images::kOffset + points.dims))};
  images.points = {images.coordinates.data(),
                   points.members != nullptr ? images.members.data() : nullptr, count, points.dims};
  parallel_ranges(points.count, kPointGrain, workers, [&](std::int64_t first, std::int64_t end) {
    std::int64_t next = starts[first / kPointGrain];
    with_dims(points.dims, [&](auto dims) {
      for (std::int64_t id = first; id < end; ++id)
        next = write_images(points, id, lattice.of(points.member(id)), dims, reach, images, next);
    });
  });
  return images;
}

}  // namespace tiga::geometry
