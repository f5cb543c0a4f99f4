// Evening out a partition. METIS, as pymetis offers it, balances one weight a node, and bounds only
// the heaviest part.
#pragma once

#include <cstdint>
#include <span>

#include "graph/loads.h"
#include "graph/undirected.h"

namespace tiga {

/// Changes `owners`, cutting few more edges, until the parts share the nodes and the goal's
/// measures to within kBalanceTolerance. A balanced partition is left as it is. Where the measures
/// conflict, the later ones give way. Returns whether all but Measure::ClassEdges were met.
bool rebalance(const Undirected& graph, std::span<std::int64_t> owners, std::int64_t parts,
               const BalanceGoal& goal, const Workers& workers = {});

}  // namespace tiga
