// A step of a plan as a CPU kernel:
//
//     for each tile of the work's rows
//       for each block of the tile's edges:  the edge stages, which end in the reductions
//       merge the pieces of a long row
//       the node stages
#pragma once

#include <map>
#include <set>

#include "cpu/target.h"
#include "ir/cost.h"
#include "kernel/kernel.h"
#include "plan/plan.h"

namespace tiga::cpu {

/// Other threads may wait while one scatters; and an element read at random brings a line of
/// sixteen.
inline constexpr plan::Prices kPrices{
    .scatter = 6 * ir::kMemoryCost, .disorder = 16 * ir::kMemoryCost, .line = kCacheLine};

/// Results that a walk keeps for every row.
struct PartialArray {
  /// None for a maximum of which only the winner is wanted.
  ir::Value value;
  std::int64_t row_bytes = 0;
};

/// The memory and the kind of work that a kernel needs from its launcher. Sizes are in bytes.
struct Needs {
  std::int64_t scratch = 0;
  /// For each edge of the capacity.
  std::int64_t edge_scratch = 0;
  /// In edges; 0 if the kernel takes whole rows, and the launcher must choose.
  std::int64_t capacity = 0;
  std::int64_t piece_record = 0;
  std::int64_t totals_record = 0;
  /// For each edge, of all the scattered values.
  std::int64_t spill_record = 0;
  /// Where each total and each scattered value is in its record.
  std::map<ir::Value, std::int64_t> offsets;
  std::vector<PartialArray> partials;
  /// For one node or edge, to tell whether threads will pay.
  ir::Cost cost = 0;

  [[nodiscard]] bool whole_rows() const { return capacity == 0; }
};

struct Schedule {
  kernel::Kernel kernel;
  Needs needs;
};

/// What `Needs::cost` will be.
ir::Cost cost_of(const ir::Program& program, const plan::Step& step);

/// The feature folds in `ordered` add their terms one by one, as bands do.
Schedule schedule(const plan::Plan& plan, const plan::Step& step, const Target& target,
                  std::set<ir::Value> ordered = {});

}  // namespace tiga::cpu
