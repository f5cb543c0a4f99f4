// What a graph costs and how its work is divided, as text for people.
#pragma once

#include <string>

#include "graph/graph.h"

namespace tiga {

/// A line on the indices and one on each grouping of the edges. It builds nothing.
std::string describe(const Graph& graph);

}  // namespace tiga
