// Reductions that read different wide arrays at random are *rivals* for the cache. Four sums of 6
// MiB each take 15 ms one after another and 32 ms together, and fusing them saves only the ids.
#pragma once

#include "plan/plan.h"

namespace tiga::plan {

/// A traversal's goals, without the rivals of its first reductions and what follows from those.
/// They are left for a further sweep. `made` is what earlier steps wrote.
std::vector<ir::Value> without_rivals(const ir::Program& program, const Step& step,
                                      const ir::PerValue<bool>& made, std::int64_t line);

}  // namespace tiga::plan
