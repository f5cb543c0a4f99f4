// A graph's nodes as users see them, before and after fusion.
#pragma once

#include "flow/schedule.h"

namespace tiga::flow {

struct Entry {
  /// The node's position as it was captured.
  std::size_t origin = 0;
  /// Positions in the list of entries.
  std::vector<std::size_t> inputs, control_inputs;
  /// None for an input.
  std::optional<std::size_t> step;
  bool is_result = false;
};

/// In program order, each node a step of its own.
std::vector<Entry> dataflow(const Graph& graph);
/// The inputs, and then the nodes that run, in the order of their steps.
std::vector<Entry> dataflow(const Schedule& schedule);

}  // namespace tiga::flow
