// What the schedules of a step share: its stages, for one block of edges or one tile of nodes.
#pragma once

#include "cpu/ports.h"
#include "cpu/sizes.h"

namespace tiga::cpu {

/// In which order a kernel meets the edges.
enum class EdgeOrder : std::uint8_t { ByRow, AsGiven };

class StepEmitter {
 public:
  StepEmitter(const ir::Program& whole, const plan::Step& chosen, const Target& target,
              EdgeOrder edge_order);

  /// Runs `body` on each tile of the work's rows.
  void for_each_tile(const std::function<void(const Items&)>& body);
  /// `outlets` has those of the goals that end rows already.
  void emit_edges(Items block, std::vector<Outlet> outlets);
  /// `known` has the places of what the step reads, and of the rows' results.
  void emit_nodes(const Items& tile, const std::map<ir::Value, Place>& known);
  /// Any stages, given the places of what they read and of what they store.
  void emit_part(const Part& part, const Items& block, std::map<ir::Value, Place> given,
                 std::map<ir::Value, Place> stored, std::vector<Outlet> outlets);

  Schedule finish() &&;

  const ir::Program& program;
  const plan::Step& step;
  EdgeOrder order;
  int lanes;
  StepGoals goals;
  Sizes sizes;
  kernel::Builder b;
  Needs needs;
  Ports ports;
  Arena scratch;
  Machine machine;
  std::map<ir::Value, Place> reads;

 private:
  [[nodiscard]] std::vector<Place> wide_node_results() const;
};

}  // namespace tiga::cpu
