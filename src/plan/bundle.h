// A narrow value costs a whole cache line when it is gathered at random, and the gradient of
// attention gathers three or four for each edge. Laid side by side in one array they cost one line,
// which takes a tenth off a training step of additive attention.
#pragma once

#include "plan/plan.h"

namespace tiga::plan {

/// The plan's program, with the narrow values that one traversal reads from its edges' far ends
/// joined into rows of at most `line` bytes. None if there is nothing to join.
std::optional<ir::Program> bundle_gathers(const Plan& plan, std::int64_t line);

}  // namespace tiga::plan
