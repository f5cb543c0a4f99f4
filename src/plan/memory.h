// Decides what passes between steps through memory, and what each step computes again.
//
// Node values that an earlier step was responsible for are read. Edge values are recomputed, with
// one exception: a narrow one is stored where that saves a later step heavy work.
#pragma once

#include "plan/plan.h"

namespace tiga::plan {

/// In which edges are read, against that in which they were written.
enum class Order : std::uint8_t { Same, Other };

/// Whether `root` is an edge value that is better written and read back than computed again.
bool worth_storing(const ir::Program& program, ir::Value root, Order order);

/// Takes steps that list only their goals, and completes them.
std::vector<Step> assign_memory(const ir::Program& program, std::vector<Step> steps,
                                const Prices& prices);

}  // namespace tiga::plan
