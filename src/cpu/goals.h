// A step's results, sorted into what its edge stages and its node stages must do.
#pragma once

#include <map>

#include "cpu/stages.h"
#include "cpu/target.h"
#include "plan/plan.h"

namespace tiga::cpu {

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
  /// Of a full vector: as many as the widest float of the step allows.
  int lanes = 1;
  bool has_scans = false;
};

StepGoals find_goals(const ir::Program& program, const plan::Step& step, const Target& target);

}  // namespace tiga::cpu
