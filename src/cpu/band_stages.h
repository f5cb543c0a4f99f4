// The loops of each kind of stage, for one block of a band's turns.
//
// Where a band shares its neighbours, a row's value is a few vectors and a neighbour's is a scalar.
// A fold takes several turns at once and a reduction several features, so each vector that is
// loaded serves them all. For a sum of products that is the register tile of a matrix product.
#pragma once

#include "cpu/band_lanes.h"

namespace tiga::cpu {

/// A fold takes a number of turns at once that divides this, as must a block's capacity.
inline constexpr std::int64_t kTurnUnit = 6;

void emit_band_stage(const BandFrame& frame, const Stage& stage);

}  // namespace tiga::cpu
