// A step's results, sorted into what its edge stages and its node stages must do.
#pragma once

#include <map>

#include "kernel/stages.h"

#include "plan/plan.h"

namespace tiga::kernel {

/// The values of the program that one goal gives.
struct Yield {
  /// What is written, summed or reduced. None for a maximum of which only the winner is wanted.
  ir::Value value;
  ir::Value winner;
  /// Of a scan, by state.
  std::map<std::int64_t, ir::Value> states;
};

struct Part {
  std::vector<Goal> goals;
  /// By goal.
  std::vector<Yield> yields;
  Stages stages;
};

struct StepGoals {
  Part edges, nodes;

  bool has_scans = false;
};

/// The element type that a full vector holds: the step's widest float, or else its widest integer.
DType widest_type(const ir::Program& program, const plan::Step& step);

struct GoalOptions {
  /// Values of up to this many elements are computed across items.
  std::int64_t narrow = 0;
  /// For the node stages; see StageOptions.
  bool writes_scalars = false;
};

StepGoals find_goals(const ir::Program& program, const plan::Step& step, GoalOptions options);

}  // namespace tiga::kernel
