// A stencil's rows, a run at a time. Away from the ends of a line of the grid each row is like the
// one before it, so only the first row of a run is worked out.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/rule.h"
#include "support/function_ref.h"

namespace tiga {

/// Rows of one length, whose neighbours rise by one from each row to the next.
struct Run {
  std::int64_t first_row = 0, end_row = 0, length = 0;
  /// The first `length` entries of each are for the edges of the first row.
  std::vector<std::int64_t> neighbours, taps;
  /// Likewise, if asked for: their ids, and by how much each rises from row to row.
  std::vector<std::int64_t> ids, id_steps;
};

/// Covers the rows [first, end) in order. Without ids a row's edges come in any fixed order.
void for_each_run(const Rule<std::int64_t>& rule, std::int64_t first, std::int64_t end,
                  bool with_ids, FunctionRef<void(const Run&)> use);

}  // namespace tiga
