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

std::int64_t longest_scalar_row(const Part& usual) {
  // On Zen 4 a weighted sum is level at 8 edges a row. Vectors that must also gather the row's own
  // values are still behind at 26.
  return usual.stages.needs_rows ? 32 : 8;
}

}  // namespace tiga::cpu
