// A traversal that walks the edges in the order given, for an index that would not repay a sort.
// Each row's results are then in memory throughout, and every edge updates those of its own row.
// One call of the kernel does any of these, in this order:
//
//     set the results of some rows to their identities
//     for each block of some edges:  the edge stages, which end in the updates
//     for each tile of some rows:  merge the copies of their results; the node stages
#pragma once

#include "cpu/schedule.h"

namespace tiga::cpu {

/// For a step that `plan::goes_row_by_row`, and a graph whose edges are loops, so that the
/// neighbour of each is its row.
Schedule schedule_walk(const plan::Plan& plan, const plan::Step& step, const Target& target);

}  // namespace tiga::cpu
