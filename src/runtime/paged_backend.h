// Runs plans on a PagedGraph, within its budget. Each traversal streams pages of rows through
// another back end's kernels. Values on nodes are whole, and in those kernels' memory. Inputs and
// outputs on edges are in the CPU's, and nothing else is kept for every edge.
#pragma once

#include "runtime/backend.h"

namespace tiga::runtime {

std::shared_ptr<const Backend> make_paged_backend(std::shared_ptr<const Backend> device);

}  // namespace tiga::runtime
