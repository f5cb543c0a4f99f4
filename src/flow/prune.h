// Work that need not be done: what was done already, and what nothing observes.
#pragma once

#include "flow/graph.h"

namespace tiga::flow {

/// Readers of a repeated node read its first occurrence, unless a write comes between the two. A
/// value that is returned, exposed or written to keeps memory of its own.
Graph merge_repeats(Graph graph);

/// Keeps the inputs, the effects, the writes that the caller or a later node can see, and what
/// those and the results need.
Graph remove_dead(Graph graph);

}  // namespace tiga::flow
