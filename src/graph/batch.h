// Batches: many graphs as the diagonal blocks of one. Each node belongs to a member, and each edge
// to the member of both its ends.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace tiga {

/// Each graph's sources, destinations and edges follow those before it.
Graph side_by_side(std::span<const Graph> graphs, const Workers& workers = {});

/// What a caller says of a square graph's members. A member's nodes need not be consecutive.
struct Membership {
  IndexSpan of_nodes;
  std::optional<IndexSpan> of_edges;  ///< Implied by `of_nodes`, and checked against it.
  std::optional<std::int64_t> count;  ///< Left out, the largest member + 1.
};

/// The number of members. A fault is an Error that names its first position and the member.
std::int64_t validate_members(const Graph& graph, const Membership& members,
                              const Workers& workers = {});

/// A graph for each member, empty ones too, whose nodes and edges keep their order. Validates.
std::vector<Graph> split(const Graph& graph, const Membership& members,
                         const Workers& workers = {});

}  // namespace tiga
