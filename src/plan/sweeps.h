// A softmax needs each row's maximum before its sums, and a variance its mean. Such steps depend on
// each other only within a row, so they can share one traversal, a few rows at a time.
#pragma once

#include "plan/plan.h"

namespace tiga::plan {

/// The arrays that a traversal reads at one end of its edges, in order.
std::vector<ir::Value> gathered_arrays(const ir::Program& program, const Step& step, ir::Map map);

/// Whether a step is a traversal that can take any few rows by themselves. Totals and scatters are
/// complete only after the last row, and scans divide the rows otherwise.
bool goes_row_by_row(const ir::Program& program, const Step& step);

/// Sets `is_sweep` and `is_rival` on the steps of a complete plan. `line` is as in `Prices`.
void mark_sweeps(Plan& plan, std::int64_t line);

}  // namespace tiga::plan
