#include "geometry/tree.h"

#include <span>

namespace tiga::geometry {
namespace {

constexpr std::int64_t kLeafGrain = 512;

/// Adds the nodes over the leaves that lie between `borders`.
void add_nodes(Tree& tree, std::span<const std::uint32_t> borders, std::int64_t member) {
  const std::int64_t node = std::ssize(tree.nodes);
  const auto after = static_cast<std::uint32_t>(node + 2 * std::ssize(borders) - 3);
  tree.nodes.push_back({borders.front(), borders.back(), after});
  if (borders.size() == 2) return tree.leaves.push_back({node, member});
  const auto top = std::ranges::min_element(borders.begin() + 1, borders.end() - 1, {},
                                            [&](std::uint32_t slot) { return tree.cuts[slot]; });
  add_nodes(tree, {borders.begin(), top + 1}, member);
  add_nodes(tree, {top, borders.end()}, member);
}

void join_children(Tree& tree, std::int64_t node) {
  const std::int64_t dims = tree.columns.dims;
  const std::int64_t left = node + 1;
  const std::int64_t right = tree.nodes[left].after;
  tree.nodes[node].least_id = std::min(tree.nodes[left].least_id, tree.nodes[right].least_id);
  double* box = &tree.boxes[2 * dims * node];
  for (std::int64_t axis = 0; axis < dims; ++axis) {
    box[axis] = std::min(tree.box(left)[axis], tree.box(right)[axis]);
    box[dims + axis] = std::max(tree.box(left)[dims + axis], tree.box(right)[dims + axis]);
  }
}

}  // namespace

Tree::Tree(const Points& points, std::int64_t members, const Workers& workers)
    : Order(order_points(points, members, workers)), roots(members + 1) {
  std::vector<std::uint32_t> borders;
  for (std::int64_t member = 0; member < members; ++member) {
    borders.assign(1, starts[member]);
    for (std::int64_t slot = starts[member]; slot < starts[member + 1]; ++slot) {
      if (cuts[slot] != 0) borders.push_back(slot);
    }
    borders.push_back(starts[member + 1]);
    if (borders.front() < borders.back()) add_nodes(*this, borders, member);
    roots[member + 1] = std::ssize(nodes);
  }
  boxes.resize(2 * points.dims * nodes.size());
  parallel_ranges(std::ssize(leaves), kLeafGrain, workers,
                  [&](std::int64_t first, std::int64_t end) {
                    for (const Leaf& leaf : std::span(leaves).subspan(first, end - first)) {
                      Node& node = nodes[leaf.node];
                      find_box(columns, node.first, node.end, &boxes[2 * points.dims * leaf.node]);
                      node.least_id = ids[node.first];
                      for (std::uint32_t slot = node.first; slot < node.end; ++slot)
                        node.least_id = std::min(node.least_id, ids[slot]);
                    }
                  });
  for (std::int64_t node = std::ssize(nodes) - 1; node >= 0; --node) {
    if (!is_leaf(node)) join_children(*this, node);
  }
}

}  // namespace tiga::geometry
