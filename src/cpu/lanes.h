// Moving data between the lanes of vectors. The patterns work within groups of four lanes for as
// long as they can, because every vector unit has cheap instructions for that.
#pragma once

#include "ir/op.h"
#include "kernel/builder.h"

namespace tiga::cpu {

using kernel::Val;
using kernel::Vals;

inline constexpr int kLaneGroup = 4;

/// `value` with `fill` in the further lanes.
Val widen(Val value, int lanes, ir::Scalar fill);

/// `count` consecutive lanes.
Val lanes_from(Val vector, int first, int count);
/// A power of two of vectors of one type, end to end.
Val join_all(Vals parts);

/// From one vector of up to four features for each item, one vector of items for each feature.
Vals transpose(const Vals& items);

/// For each vector, all of one type with a power of two of lanes, its lanes combined.
Vals combine_lanes(ir::Combine combine, const Vals& vectors);

}  // namespace tiga::cpu
