// A traversal of an implicit graph that reads no index. A thread keeps a few rows in registers, and
// they take their edges in *turns*: a stencil's taps, or the neighbours that a block of all pairs
// shares. Each row's sum has a fixed order, and no two threads add to the same element.
#pragma once

#include "cuda/division.h"
#include "cuda/schedule.h"

namespace tiga::cuda {

/// A node's coordinates stay in registers, so their number is fixed.
inline constexpr std::int64_t kBandAxes = 3;

/// Works are spans of rows, as a map's are:
///
///     for each tile of the work's rows
///       for each thread's rows, and each tap:  add the edges
///       the node stages
Schedule schedule_stencil(const plan::Plan& plan, const plan::Step& step, const Target& target,
                          const Division& division);

/// A work is one head of a *band* of rows, and one piece of their neighbours:
///
///     for each tile of the neighbours
///       copy their values to shared memory
///       for each of them:  add the edges
Schedule schedule_pairs(const plan::Plan& plan, const plan::Step& step, const Target& target,
                        const Division& division);
/// Follows that kernel, merges each row's pieces in order, and runs the node stages.
Schedule schedule_ends(const plan::Plan& plan, const plan::Step& step, const Target& target);

}  // namespace tiga::cuda
