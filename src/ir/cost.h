// The prices that cost rules compare: rough instruction counts for one item, a lane an element.
// They are the same on every target, so that rewrites and plans do not depend on the device.
#pragma once

#include "ir/program.h"

namespace tiga::ir {

using Cost = double;

/// Edges a node. Programs are compiled for no graph in particular; most lie between 3 and 50.
inline constexpr Cost kTypicalDegree = 8;
/// One element from or to a node chosen at random: a core moves about 14 GB/s that way, in which
/// time it issues about this many vector instructions for each vector moved.
inline constexpr Cost kMemoryCost = 8;

/// The arithmetic of one operation. Views and moves between domains are free.
Cost work_of(const Program& program, Value value);

}  // namespace tiga::ir
