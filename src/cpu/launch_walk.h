// Runs the kernel of a walk (see walk.h) on the host's threads, with no atomics.
//
// Each thread owns a range of the rows, and picks their edges out of the index. A row's edges then
// come in the order given, however many threads there are. But where the results are small beside
// the edges, the edges are cut into parts instead, each with a copy of the results; the copies
// depend on the sizes alone, and are merged in order.
#pragma once

#include "cpu/abi.h"
#include "cpu/schedule.h"
#include "graph/index_graph.h"

namespace tiga::cpu {

struct Walk {
  Entry entry = nullptr;
  const Needs* needs = nullptr;
  std::vector<Slot> slots;
  const IndexGraph* graph = nullptr;
  /// For each copy, an array of each of `Needs::partials`. The first copy receives the results.
  std::vector<void*> partials;
};

/// How many copies of the results a walk wants.
std::int64_t copies_for(const Needs& needs, const IndexGraph& graph);

/// Throws the error that a failed check stands for.
void launch(const Walk& walk, const Workers& workers);

}  // namespace tiga::cpu
