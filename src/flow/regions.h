// Cuts a graph into the steps that run one after another. A step of several nodes is a *region*,
// whose programs become one.
#pragma once

#include "flow/index_sets.h"

namespace tiga::flow {

/// A region's programs have about this many values in all, unless one has more alone. Planning and
/// compiling a program take more than linear time, so the bound keeps a function's linear.
inline constexpr std::size_t kRegionValues = 400;

/// The nodes of each step, in program order; the steps in an order in which they can run, as near
/// to the program's as fusion allows. Inputs are in none.
std::vector<std::vector<std::size_t>> find_regions(const Graph& graph, const IndexSets& sets);

}  // namespace tiga::flow
