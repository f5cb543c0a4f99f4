#include "cuda/sizes.h"

#include <algorithm>

namespace tiga::cuda {
namespace {

using namespace kernel;

// These constants follow from the published limits of the A100 and H100. None has been tuned on
// one.

/// A warp waits for no other, so uneven rows cost little. It holds any work whole if it can.
constexpr Sizes kWarpTeam{.team = kWarp, .span = 128, .tile = 256, .block = 512};
/// Leaves room for 36 warps on a multiprocessor of an H100, and 27 on an A100's.
constexpr std::int64_t kWarpBytes = std::int64_t{6} << 10;
/// A product needs many items at once to reuse its matrix, and a wide value needs the room.
constexpr Sizes kBlockTeam{.team = 256, .span = 1024, .tile = 128, .block = 128};
/// Leaves room for three blocks and two.
constexpr std::int64_t kBlockBytes = std::int64_t{72} << 10;
/// Of device memory, for one team.
constexpr std::int64_t kDeviceBytes = std::int64_t{4} << 20;
/// For the alignment of the rows' results.
constexpr std::int64_t kSlack = 512;

/// Halves the tile and the block, but not below the least, until they fit.
bool shrink(Sizes& sizes, const Footprint& footprint, std::int64_t budget, std::int64_t least_tile,
            std::int64_t least_block) {
  while (footprint.stored_bytes(sizes) + (footprint.row * sizes.tile) > budget) {
    const std::int64_t by_tile =
        sizes.tile > least_tile ? (footprint.node + footprint.row) * sizes.tile : 0;
    const std::int64_t by_block = sizes.block > least_block ? footprint.edge * sizes.block : 0;
    if (by_tile == 0 && by_block == 0) return false;
    // A row has several edges, so a tile may well be the smaller.
    (4 * by_tile > by_block ? sizes.tile : sizes.block) /= 2;
  }
  return true;
}

bool wants_block(const Part& part) {
  return std::ranges::any_of(part.stages.stages, [](const Stage& stage) {
    return stage.kind == StageKind::Product || stage.kind == StageKind::Gram ||
           stage.kind == StageKind::AddToTable;
  });
}

}  // namespace

Sizes choose_sizes(const plan::Step& step, const StepGoals& goals, const Footprint& footprint,
                   const Target& target) {
  const bool is_uniform = step.domain == ir::kUniform;
  Sizes sizes = kWarpTeam;
  if (!is_uniform && !goals.has_scans && !wants_block(goals.edges) && !wants_block(goals.nodes) &&
      shrink(sizes, footprint, kWarpBytes, 8, 32)) {
    return sizes;
  }
  sizes = kBlockTeam;
  if (is_uniform) sizes.tile = kRoomUnit;
  if (!wants_block(goals.edges)) sizes.block = 4 * sizes.span;
  const Sizes largest = sizes;
  const std::int64_t most = target.shared_bytes - kSlack;
  if (!goals.has_scans && (shrink(sizes, footprint, std::min(kBlockBytes, most), 16, 32) ||
                           shrink(sizes, footprint, most, 2 * kRoomUnit, 2 * kRoomUnit))) {
    return sizes;
  }
  sizes = largest;
  sizes.in_shared = false;
  shrink(sizes, footprint, kDeviceBytes, kRoomUnit, kRoomUnit);
  return sizes;
}

}  // namespace tiga::cuda
