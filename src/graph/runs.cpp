#include "graph/runs.h"

#include <algorithm>
#include <cstdlib>

namespace tiga {

void for_each_run(const Rule<std::int64_t>& rule, std::int64_t first, std::int64_t end,
                  bool with_ids, FunctionRef<void(const Run&)> use) {
  const std::int64_t line = rule.grid[rule.axes - 1];
  std::int64_t margin = 0;
  for (std::int64_t tap = 0; tap < rule.taps; ++tap)
    margin = std::max(margin, std::abs(rule.grid[((3 + tap) * rule.axes) - 1]));
  // An id counts the edges of the neighbour's own row, so that must be clear of the ends too.
  if (with_ids && rule.is_given == 0) margin *= 2;

  const std::vector<std::int64_t> room(rule.taps);
  Run run{.end_row = first, .neighbours = room, .taps = room};
  if (with_ids) run.ids = run.id_steps = room;
  while (run.end_row < end) {
    const std::int64_t row = run.first_row = run.end_row;
    const std::int64_t at = row % line;
    run.end_row =
        std::min(row + (at < margin ? 1 : std::max<std::int64_t>(line - margin - at, 1)), end);
    run.length =
        rule.list(row, run.neighbours.data(), with_ids ? run.ids.data() : nullptr, run.taps.data());
    for (std::int64_t i = 0; with_ids && i < run.length; ++i) {
      const std::int64_t given = rule.is_given != 0 ? row : run.neighbours[i];
      run.id_steps[i] = rule.given_starts[given + 1] - rule.given_starts[given];
    }
    use(run);
  }
}

}  // namespace tiga
