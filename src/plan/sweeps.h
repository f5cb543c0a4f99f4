// A softmax needs each row's maximum before its sums, and a variance its mean. Such steps depend on
// each other only within a row, so they can share one traversal, a few rows at a time.
#pragma once

#include "plan/plan.h"

namespace tiga::plan {

/// Sets `is_sweep` on the steps of a complete plan.
void mark_sweeps(Plan& plan);

}  // namespace tiga::plan
