#include "cpu/sizes.h"

#include <algorithm>

#include "cpu/abi.h"
#include "cpu/emit.h"

namespace tiga::cpu {
namespace {

/// What a block, or a tile, may touch: half of a 32 KB first-level cache.
constexpr std::int64_t kBlockBytes = 16384;
/// A little over a chunk of work, which then needs no search for the rows of its blocks.
constexpr std::int64_t kLongestBlock = 2304;

std::int64_t stored_bytes(const ir::Program& program, const Part& part) {
  std::int64_t bytes = 0;
  for (const ir::Value value : part.stages.stored) bytes += program.type(value).bytes();
  return bytes;
}

std::int64_t items_for(std::int64_t item_bytes, const Part& part) {
  const auto is_tiled = [](const Stage& stage) {
    return stage.kind == StageKind::Product || stage.kind == StageKind::Gram;
  };
  const std::int64_t unit =
      std::ranges::any_of(part.stages.stages, is_tiled) ? kTileUnit : kCapacityUnit;
  const std::int64_t fitting =
      std::min(kBlockBytes / std::max<std::int64_t>(item_bytes, 1), kLongestBlock);
  return std::max(fitting / unit * unit, unit);
}

}  // namespace

Sizes choose_sizes(const ir::Program& program, const plan::Step& step, const StepGoals& goals) {
  std::int64_t edge_bytes = stored_bytes(program, goals.edges);
  std::int64_t row_bytes = stored_bytes(program, goals.nodes);
  const Stages& stages = goals.edges.stages;
  const auto is_wide = [](const Stage& stage) { return !stage.space.empty(); };
  const bool rereads = std::ranges::count_if(stages.stages, is_wide) > 1;
  for (const ir::Value value : step.computes) {
    const ir::Node& node = program[value];
    if (node.op == ir::Op::Reduce || node.op == ir::Op::ScanFinal) row_bytes += node.type.bytes();
    if (node.op == ir::Op::Gather && node.attrs.map != step.map && rereads)
      edge_bytes += node.type.bytes();
  }

  Sizes sizes;
  if (!goals.has_scans && (edge_bytes > 0 || stages.needs_rows))
    sizes.block = items_for(edge_bytes, goals.edges);
  // With no node stages each result goes straight to its array, but for a winner's own value.
  if (!goals.nodes.goals.empty() || std::ranges::any_of(goals.edges.goals, &Goal::tracks_winner)) {
    sizes.tile = items_for(row_bytes, goals.nodes);
  }
  return sizes;
}

}  // namespace tiga::cpu
