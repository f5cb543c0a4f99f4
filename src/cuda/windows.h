// An implicit graph on a GPU. Its rule is copied there, and a kernel lists a window of whole rows
// at a time for the step's own kernel, which runs as on any adjacency.
#pragma once

#include "cuda/adjacency.h"
#include "graph/windows.h"

namespace tiga::cuda {

struct Window {
  std::int64_t first_row;
  Adjacency rows;
  /// I64, by position and axis.
  Indices offsets;
};

/// Calls `use` for windows that cover the rows, in order; for one at least.
void for_each_window(const ImplicitGraph& graph, Side rows, const Extras& extras,
                     const Queue& queue, FunctionRef<void(const Window&)> use);

const Indices& degrees_of(const ImplicitGraph& graph, Side side, const Queue& queue);

}  // namespace tiga::cuda
