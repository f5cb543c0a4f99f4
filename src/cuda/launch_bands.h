// Cuts an implicit graph's rows into the works of kernels that go by bands.
#pragma once

#include "cuda/launch.h"

namespace tiga::cuda {

/// Queues the kernels of `schedule_pairs` and `schedule_ends`, whose launches have their rule and
/// their number of rows.
void launch_pairs(const Queue& queue, const Target& target, std::int64_t edges, Launch pairs,
                  Launch ends);

}  // namespace tiga::cuda
