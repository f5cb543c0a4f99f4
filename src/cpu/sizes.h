// How much a kernel takes at a time, so that what passes between its stages stays in the cache.
#pragma once

#include "kernel/goals.h"

namespace tiga::cpu {

/// More items than any work holds.
inline constexpr std::int64_t kUnbounded = std::int64_t{1} << 40;

struct Sizes {
  /// Rows in a tile, and edges in a block. They are unbounded where nothing is kept in scratch; and
  /// so is a block with scans, which must hold whole rows.
  std::int64_t tile = kUnbounded, block = kUnbounded;
};

Sizes choose_sizes(const ir::Program& program, const plan::Step& step,
                   const kernel::StepGoals& goals);

}  // namespace tiga::cpu
