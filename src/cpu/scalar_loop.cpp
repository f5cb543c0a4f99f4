#include "cpu/scalar_loop.h"

#include <algorithm>

namespace tiga::cpu {

using namespace kernel;

std::optional<Part> as_scalar_loop(const ir::Program& program, const plan::Step& step,
                                   const Part& usual) {
  constexpr int kMostWork = 6;  // at 5 instructions an edge it gains half, and at 9 loses a quarter
  const auto is_along = [](const Stage& stage) { return stage.kind == StageKind::AccumulateAlong; };
  const auto is_reduction = [](const Goal& goal) { return goal.kind == GoalKind::Rows; };
  if (std::ranges::none_of(usual.stages.stages, is_along) ||
      !std::ranges::all_of(usual.goals, is_reduction)) {
    return std::nullopt;
  }
  Part part = find_goals(program, step, {.narrow = 0}).edges;
  const std::vector<Stage>& stages = part.stages.stages;
  if (stages.size() != 1 || stages[0].work > kMostWork) return std::nullopt;
  return part;
}

std::int64_t longest_scalar_row(const Target& target, const Part& usual) {
  // With Zen 4's 512-bit vectors a weighted sum is level at 8 edges a row, but the loop still wins
  // at 26 if the vectors must also gather the row's own values. On Zen 3 it wins at 32, not at 64.
  return target.vector_bytes > 32 && !usual.stages.needs_rows ? 8 : 32;
}

}  // namespace tiga::cpu
