// A traversal of an implicit graph, with a row in each lane. Consecutive rows, a *band*, take their
// edges in *turns*. On a stencil each turn's neighbours are consecutive too; in a block of all
// pairs the whole band shares one. So nothing is gathered, no index is read, and no reduction
// crosses lanes.
//
//     for each tile of the work's rows
//       for each band of the tile
//         for each block of turns:  the edge stages, which end in the reductions
//       the node stages
#pragma once

#include "cpu/schedule.h"

namespace tiga::cpu {

/// The rows of any band divide this.
inline constexpr std::int64_t kTallestBand = 64;
/// Wide values repay bands from this many edges a row. For 8 heads of 64, bands lose by half at 16
/// and are just ahead at 64.
inline constexpr std::int64_t kLeastWideDegree = 48;

/// Whether a step can go by bands, and gains from it.
bool suits_bands(const ir::Program& program, const plan::Step& step);

/// The values that a step computes on edges and that some other step might compute by bands.
std::vector<ir::Value> values_for_bands(const ir::Program& program, const plan::Step& step);

Schedule schedule_bands(const plan::Plan& plan, const plan::Step& step, const Target& target);

}  // namespace tiga::cpu
