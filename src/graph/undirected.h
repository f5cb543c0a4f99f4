// A graph as partitioners see it: who is next to whom, whatever the direction.
#pragma once

#include <cstdint>
#include <span>

#include "graph/graph.h"

namespace tiga {

/// Compressed rows of I64. Each row rises, and holds neither a repeat nor its own node.
struct Undirected {
  IndexArray offsets;
  IndexArray neighbours;

  [[nodiscard]] std::int64_t nodes() const { return offsets.size() - 1; }
  [[nodiscard]] std::span<const std::int64_t> around(std::int64_t node) const {
    const std::int64_t* starts = offsets.as<std::int64_t>();
    const std::int64_t* all = neighbours.as<std::int64_t>();
    return {all + starts[node], all + starts[node + 1]};
  }
};

/// The graph must be square. The result does not depend on the order of its edges.
Undirected symmetrize(const Graph& graph, const Workers& workers = {});

}  // namespace tiga
