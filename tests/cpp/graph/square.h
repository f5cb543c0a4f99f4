#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace tiga {

using Ids = std::vector<std::int64_t>;

inline Graph square(std::int64_t nodes, const Ids& src, const Ids& dst, bool wide = false) {
  return Graph::from_coo(std::span(src), std::span(dst),
                         {.num_src = nodes, .num_dst = nodes, .wide_indices = wide});
}

}  // namespace tiga
