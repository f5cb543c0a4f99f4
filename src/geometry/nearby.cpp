#include "geometry/nearby.h"

#include <limits>
#include <memory>

namespace tiga::geometry {
namespace {

/// A node of so few points is scanned whole, which is quicker than testing the boxes below it.
constexpr std::int64_t kScannedPoints = 3 * kLeafPoints;

template <typename T>
void reserve_places(std::vector<T>& values, std::int64_t size) {
  if (std::ssize(values) < size + kPickPadding) values.resize(size + size / 2 + kPickPadding);
}

}  // namespace

std::int64_t Nearby::find(std::int64_t member, const double* box, double limit, std::int64_t most) {
  std::int64_t count = 0;
  with_dims(tree_.columns.dims, [&](auto dims) {
    const std::int64_t end = tree_.roots[member + 1];
    for (std::int64_t index = tree_.roots[member]; index < end && count <= most;) {
      const Node& node = tree_.nodes[index];
      if (squared_gap(tree_.box(index), box, box + dims, dims) > limit) {
        index = node.after;
      } else if (node.end - node.first > kScannedPoints) {
        ++index;
      } else {
        reserve_places(slots_, count + kScannedPoints);
        count +=
            picker_.near_box({tree_.columns, node.first, node.end, limit, &slots_[count]}, box);
        index = node.after;
      }
    }
  });
  pick_ = {.end = count, .limit = limit};
  return count;
}

void Nearby::gather() {
  const std::int64_t count = pick_.end;
  const std::int64_t stride = round_up(count, kPickPadding);
  reserve_places(columns_, stride * tree_.columns.dims + kPickPadding);
  reserve_places(squares_, count);
  reserve_places(picked_, count);
  // A load that crosses a cache line takes twice as long.
  void* aligned = columns_.data();
  std::size_t room = columns_.size() * sizeof(double);
  std::align(kIndexAlignment, 0, aligned, room);
  pick_.columns = {static_cast<double*>(aligned), stride, tree_.columns.dims};
  pick_.labels = slots_.data();
  pick_.squares = squares_.data();
  for (std::int64_t axis = 0; axis < tree_.columns.dims; ++axis) {
    const double* from = tree_.columns[axis];
    double* to = pick_.columns[axis];
    for (std::int64_t place = 0; place < count; ++place) to[place] = from[slots_[place]];
    std::fill(to + count, to + stride, std::numeric_limits<double>::infinity());
  }
}

std::span<const std::uint32_t> Nearby::pick(const Tree& queries, std::int64_t slot) {
  pick_.from_stride = queries.columns.stride;
  pick_.picked = picked_.data();
  return std::span(picked_).first(picker_.near_point(pick_, queries.columns[0] + slot));
}

std::int64_t Nearby::list(const Tree& queries, std::int64_t slot, std::uint32_t unwanted,
                          std::uint32_t* to, double* farthest) {
  pick_.from_stride = queries.columns.stride;
  pick_.picked = to;
  pick_.unwanted = unwanted;
  pick_.farthest = farthest;
  return picker_.label_near_point(pick_, queries.columns[0] + slot);
}

}  // namespace tiga::geometry
