// Orders a program's work into as few steps as its dependencies allow.
//
// A *goal* is a value that some step must be responsible for: an output, a reduction, or a value
// that is read from another domain and so must be in memory first. Steps are chosen greedily, and
// each takes every goal that it can. So reductions of one direction share a traversal, and node
// work joins the end of the rows that it follows from.
#pragma once

#include "plan/plan.h"

namespace tiga::plan {

/// Steps whose `writes` hold their goals, and whose other lists are empty.
std::vector<Step> fuse(const ir::Program& program, const Prices& prices);

}  // namespace tiga::plan
