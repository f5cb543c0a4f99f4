// A plan, as users see it.
#pragma once

#include "plan/plan.h"

namespace tiga::plan {

/// One computation of a value. A value that two steps compute has two.
struct FlowNode {
  ir::Value value;
  /// Positions in the list of nodes.
  std::vector<std::size_t> inputs;
  /// None for what the caller or the graph supplies.
  std::optional<std::size_t> step;
};

/// In topological order.
std::vector<FlowNode> dataflow(const Plan& plan);

/// Graphviz text, with a cluster for each step. `names` has any text for each input.
std::string to_dot(const Plan& plan, std::span<const std::string> names);

/// What each step fuses, reads and writes, for domains of `sizes`. Outputs from number `visible` on
/// are values kept for the gradient.
std::string explain(const Plan& plan, std::span<const std::string> names,
                    std::span<const std::int64_t> sizes, std::size_t visible);

}  // namespace tiga::plan
