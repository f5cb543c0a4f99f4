// Whether two graphs have the same edges, in whatever order.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/graph.h"

namespace tiga {

/// A pair of nodes, and how many edges each of two graphs has between them.
struct EdgeDifference {
  std::int64_t src = 0;
  std::int64_t dst = 0;
  std::int64_t in_left = 0;
  std::int64_t in_right = 0;

  bool operator==(const EdgeDifference&) const = default;
};

/// The first pair, by destination and then source, on which graphs of equal node counts disagree.
std::optional<EdgeDifference> first_difference(const Graph& left, const Graph& right,
                                               const Workers& workers = {});

}  // namespace tiga
