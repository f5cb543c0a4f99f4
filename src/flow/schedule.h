// From a captured graph to the steps that the host runs, in time linear in its size.
#pragma once

#include "flow/link.h"

namespace tiga::flow {

struct Step {
  /// Positions in the schedule's graph.
  std::vector<std::size_t> nodes;
  /// Without one the host runs its own operation for the one node, on all that node's inputs.
  std::optional<Region> region;
  std::vector<Value> inputs, outputs;
  /// The positions of the inputs that a later step writes to. A fused gradient may need an input
  /// that the operations apart would not have kept.
  std::vector<std::size_t> overwritten;
  /// What no later step reads, and the caller does not get.
  std::vector<Value> releases;
};

struct Schedule {
  /// Without repeated and dead work.
  Graph graph;
  std::vector<Step> steps;
};

Schedule make_schedule(Graph graph);

/// Throws an internal error unless the steps respect every edge of the graph.
void verify(const Schedule& schedule);

}  // namespace tiga::flow
