#include "geometry/point_set.h"

namespace tiga::geometry {
namespace {

/// Records are read in the tree's order, which is far from their own.
constexpr std::int64_t kRecordsAhead = 16;

}  // namespace

PointSet::PointSet(const Points& points, std::int64_t members, const Lattice& lattice, Reach reach,
                   const Room& room, const Workers& workers)
    : PointSet(points, members,
               lattice.empty() ? std::optional<Images>()
                               : images_of(points, lattice, reach, room, workers),
               lattice.shift_type(), workers) {}

PointSet::PointSet(const Points& points, std::int64_t members, const std::optional<Images>& images,
                   DType shift_type, const Workers& workers)
    : tree(images ? images->points : points, members, workers), ids(tree.ids) {
  if (!images) return;
  const std::int64_t dims = points.dims;
  words_ = shift_type == DType::I8 ? 1 : dims;
  ids = Array<std::uint32_t>(slots());
  offsets_ = Array<std::uint64_t>(slots() * words_);
  is_home_ = Array<bool>(slots());
  parallel_ranges(slots(), kSlotGrain, workers, [&](std::int64_t first, std::int64_t end) {
    const auto record_of = [&](std::int64_t slot) {
      return &images->records[tree.ids[slot] * (Images::kOffset + dims)];
    };
    for (std::int64_t slot = first; slot < end; ++slot) {
      __builtin_prefetch(record_of(std::min(slot + kRecordsAhead, end - 1)));
      const std::int32_t* record = record_of(slot);
      const std::int32_t* offset = record + Images::kOffset;
      ids[slot] = record[Images::kSource];
      is_home_[slot] = record[Images::kIsHome] != 0;
      if (shift_type == DType::I8) {
        std::uint64_t packed = 0;
        for (std::int64_t axis = dims - 1; axis >= 0; --axis) packed = 256 * packed + offset[axis];
        offsets_[slot] = packed;
      } else {
        std::copy_n(offset, dims, &offsets_[slot * dims]);
      }
    }
  });
}

}  // namespace tiga::geometry
