// A binary tree of boxes over each member's points.
#pragma once

#include <algorithm>
#include <cmath>

#include "geometry/order.h"

namespace tiga::geometry {

inline constexpr std::int64_t kSlotGrain = 4096;

/// In preorder: an inner node's children are the next node, and the one `after` that.
struct Node {
  std::uint32_t first = 0;  ///< Its slots are [first, end).
  std::uint32_t end = 0;
  std::uint32_t after = 0;  ///< The first node that is not below it.
  std::uint32_t least_id = 0;
};

struct Leaf {
  std::int64_t node = 0;
  std::int64_t member = 0;
};

struct Tree : Order {
  Tree(const Points& points, std::int64_t members, const Workers& workers);

  [[nodiscard]] bool is_leaf(std::int64_t node) const { return nodes[node].after == node + 1; }
  /// The least coordinates, and then the greatest.
  [[nodiscard]] const double* box(std::int64_t node) const {
    return boxes.data() + 2 * columns.dims * node;
  }
  void copy_point(std::int64_t slot, double* point) const {
    for (std::int64_t axis = 0; axis < columns.dims; ++axis) point[axis] = columns[axis][slot];
  }

  std::vector<Node> nodes;
  std::vector<double> boxes;
  std::vector<Leaf> leaves;
  /// Member m has the nodes [roots[m], roots[m + 1]).
  std::vector<std::int64_t> roots;
};

/// Between a node's box and [low, high]. Rounding is monotonic, so no two points in them are
/// nearer.
inline double squared_gap(const double* box, const double* low, const double* high,
                          auto known_dims) {
  const std::int64_t dims = known_dims;
  double sum = 0;
#pragma GCC unroll 3
  for (std::int64_t axis = 0; axis < dims; ++axis) {
    const double apart = std::max(box[axis] - high[axis], low[axis] - box[dims + axis]);
    const double gap = (apart + std::abs(apart)) / 2;  // GCC would branch for a maximum with 0
    sum += gap * gap;
  }
  return sum;
}

}  // namespace tiga::geometry
