// Puts points in the order of a tree that halves boxes. A pass makes up to twelve levels at once,
// by a counting sort into the cells of a grid. A crowded cell gets another pass, on the box of its
// own points, so neither clusters nor a far outlier leave many points in one leaf.
#pragma once

#include <vector>

#include "geometry/array.h"
#include "geometry/problem.h"
#include "support/parallel.h"

namespace tiga::geometry {

/// Points in a leaf, at most. A leaf's queries share one walk of the tree.
inline constexpr std::int64_t kLeafPoints = 32;

/// Coordinates, axis by axis. A column may be read for eight places past its end.
struct Columns {
  double* data = nullptr;
  std::int64_t stride = 0;
  std::int64_t dims = 0;

  double* operator[](std::int64_t axis) const { return data + axis * stride; }
};

/// A *slot* is a place in this order. Equal points keep the order of their ids.
struct Order {
  Array<double> memory;
  Columns columns;
  Array<std::uint32_t> ids;
  /// Member m has the slots [starts[m], starts[m + 1]).
  std::vector<std::int64_t> starts;
  /// Where a leaf begins inside a member, the level of that cut, from 1 at the root; or else 0.
  std::vector<std::uint16_t> cuts;
};

Order order_points(const Points& points, std::int64_t members, const Workers& workers);

/// Writes the least coordinate of the slots [first, end) on each axis, and then the greatest.
void find_box(const Columns& columns, std::int64_t first, std::int64_t end, double* box);

}  // namespace tiga::geometry
