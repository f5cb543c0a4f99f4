// An implicit graph on a GPU. Its rule is copied there. For a step that does not go by bands, a
// kernel lists a window of whole rows at a time, and the step's own runs as on any adjacency.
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

/// As `ImplicitGraph::rule`, with its arrays in device memory.
Rule<std::int64_t> resident_rule(const ImplicitGraph& graph, Side rows, bool with_starts,
                                 const Queue& queue);

/// Whether enough of the pairs that each `height` consecutive rows span are edges, for a warp to
/// take those rows together. The graph is of blocks, and `height` a power of two, up to 64.
bool fills_warps(const ImplicitGraph& graph, Side rows, std::int64_t height);

/// Calls `use` for windows that cover the rows, in order; for one at least.
void for_each_window(const ImplicitGraph& graph, Side rows, const Extras& extras,
                     const Queue& queue, FunctionRef<void(const Window&)> use);

const Indices& degrees_of(const ImplicitGraph& graph, Side side, const Queue& queue);

}  // namespace tiga::cuda
