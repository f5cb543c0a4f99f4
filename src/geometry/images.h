// Points moved by whole cells.
#pragma once

#include "geometry/array.h"
#include "geometry/lattice.h"
#include "support/parallel.h"

namespace tiga::geometry {

/// An image is a point plus `offset @ cell`.
struct Images {
  /// A record has the point's id, whether this is its image inside the cell, and then the offset.
  static constexpr std::int64_t kSource = 0, kIsHome = 1, kOffset = 2;

  Points points;
  Array<double> coordinates;
  Array<std::int64_t> members;
  Array<std::int32_t> records;
};

enum class Reach : std::uint8_t {
  Cell,    ///< The one image of each point that is inside its cell.
  Cutoff,  ///< Every image that may be within the cutoff of that cell.
};

Images images_of(const Points& points, const Lattice& lattice, Reach reach, const Room& room,
                 const Workers& workers);

}  // namespace tiga::geometry
