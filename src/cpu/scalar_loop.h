// Vectors across edges are filled lane by lane and emptied row by row. For light work on short
// rows, one scalar loop along each row is up to twice as fast, if the processor can predict where
// it ends. Such a step has both forms, and each tile of rows takes one. A walk has no row ends to
// predict, and always takes the loop, which is a sixth quicker.
#pragma once

#include <optional>

#include "cpu/target.h"
#include "kernel/goals.h"

namespace tiga::cpu {

/// The step's edge stages as that loop, if the `usual` ones go across edges and do little.
std::optional<kernel::Part> as_scalar_loop(const ir::Program& program, const plan::Step& step,
                                           const kernel::Part& usual);

/// The mean degree up to which the loop beats the `usual` stages.
std::int64_t longest_scalar_row(const Target& target, const kernel::Part& usual);

}  // namespace tiga::cpu
