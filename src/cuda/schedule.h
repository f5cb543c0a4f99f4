// A step of a plan as a CUDA kernel. Its stages are the CPU's, but each is a loop that a team of
// threads shares, and values cross them in shared memory:
//
//     for each of the team's works
//       for each tile of the work's rows
//         for each block of the tile's edges:  the edge stages, which end in the reductions
//         merge the pieces of a long row
//         the node stages
#pragma once

#include <map>

#include "cuda/target.h"
#include "kernel/kernel.h"
#include "plan/plan.h"

namespace tiga::cuda {

/// A scattered element is written, read and added to its node's, while an H100 could issue some
/// forty instructions for each of those moves. That reads out of order just as an edge field would.
inline constexpr plan::Prices kPrices{.scatter = 16 * ir::kMemoryCost, .disorder = 0};

/// The threads, the memory and the kind of work that a kernel needs from its launcher.
struct Needs {
  /// Threads in a block, and in each of its teams.
  int threads = 0, team = 0;
  /// The most rows and edges between the cuts of two works.
  std::int64_t span = 0;
  bool whole_rows = false;
  bool in_shared = true;
  /// Bytes for each team.
  std::int64_t scratch = 0;
  /// Bytes for each edge of a team's capacity, with whole rows.
  std::int64_t edge_scratch = 0;
  std::int64_t piece_record = 0;
  /// If positive, a work is one of `heads` heads of one piece of so many rows, and not a span.
  std::int64_t band = 0, heads = 0;
  /// That a multiprocessor must have registers for. 512 leave each 128.
  int resident_threads = 512;
  /// For each total, how many partial sums each team keeps.
  std::map<ir::Value, std::int64_t> copies;

  [[nodiscard]] int teams_per_block() const { return threads / team; }
  [[nodiscard]] std::int64_t shared_bytes() const {
    return in_shared ? scratch * teams_per_block() : 0;
  }
};

struct Schedule {
  kernel::Kernel kernel;
  Needs needs;
};

Schedule schedule(const plan::Plan& plan, const plan::Step& step, const Target& target);

}  // namespace tiga::cuda
