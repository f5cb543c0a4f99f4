// The queries or the candidates of a radius search: as they are, or as their periodic images.
#pragma once

#include <optional>

#include "geometry/images.h"
#include "geometry/tree.h"

namespace tiga::geometry {

class PointSet {
 public:
  PointSet(const Points& points, std::int64_t members, const Lattice& lattice, Reach reach,
           const Room& room, const Workers& workers);

  [[nodiscard]] std::int64_t slots() const { return tree.starts.back(); }
  /// Whether this is the one image of its point that stands for it as a query.
  [[nodiscard]] bool is_home(std::int64_t slot) const { return words_ == 0 || is_home_[slot]; }
  [[nodiscard]] const std::uint64_t* offset(std::int64_t slot) const {
    return offsets_.data() + slot * words_;
  }
  /// Whether a slot and one of `other` are the same point with the same offset.
  [[nodiscard]] bool is_same(std::int64_t slot, const PointSet& other, std::int64_t its) const {
    return ids[slot] == other.ids[its] &&
           std::equal(offset(slot), offset(slot + 1), other.offset(its));
  }

  Tree tree;
  /// The point in each slot.
  Array<std::uint32_t> ids;

 private:
  PointSet(const Points& points, std::int64_t members, const std::optional<Images>& images,
           DType shift_type, const Workers& workers);

  /// An offset has a word for each axis. If shifts are bytes it is one word, the sum of each
  /// axis's offset times 256 to the power of the axis, so that one subtraction gives a whole shift.
  std::int64_t words_ = 0;
  Array<std::uint64_t> offsets_;
  Array<bool> is_home_;
};

}  // namespace tiga::geometry
