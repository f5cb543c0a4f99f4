// Joins the programs of a region into one. From there on it is a program like any other: the
// builder merges what they repeat, the planner shares their traversals, and its gradient is fused.
#pragma once

#include "flow/index_sets.h"

namespace tiga::flow {

struct Region {
  ir::Program program;
  /// For each of the program's inputs. A value that is read in two ways is there twice.
  std::vector<Value> inputs;
  /// By relation: the host's number for the graph.
  std::vector<std::size_t> graphs;
  /// By domain: a value with a row for each item. None where a graph gives the size.
  std::vector<Value> rows;
};

Region link(const Graph& graph, const IndexSets& sets, std::span<const std::size_t> nodes,
            std::span<const Value> outputs);

}  // namespace tiga::flow
