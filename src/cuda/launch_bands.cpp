#include "cuda/launch_bands.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace tiga::cuda {
namespace {

/// Rows are cut until there are this many works for each resident team, which evens out a triangle.
constexpr std::int64_t kWorksPerTeam = 4;
/// But a piece has this many turns on average, to repay its rows' loads and its records.
constexpr std::int64_t kLeastPieceTurns = 256;

}  // namespace

void launch_pairs(const Queue& queue, const Target& target, std::int64_t edges, Launch pairs,
                  Launch ends) {
  const Needs& needs = pairs.entry.needs;
  const std::int64_t rows = pairs.items;
  const std::int64_t works = std::max<std::int64_t>(ceil_div(rows, needs.band), 1) * needs.heads;
  const std::int64_t longest = edges / std::max<std::int64_t>(rows, 1) / kLeastPieceTurns;
  const std::int64_t pieces = std::max<std::int64_t>(
      std::min(ceil_div(kWorksPerTeam * pairs.entry.resident_teams, works), longest), 1);
  const std::int64_t row_bytes = std::max<std::int64_t>(pieces * needs.piece_record, 1);
  const std::int64_t pass = round_up((target.record_bytes / row_bytes) + 1, needs.band);
  const Memory records = queue.host().allocate(std::clamp<std::int64_t>(rows, 1, pass) * row_bytes);
  // There is always a pass, so that the totals exist.
  for (std::int64_t first = 0; first == 0 || first < rows; first += pass) {
    for (Launch* each : {&pairs, &ends}) {
      each->first_row = first;
      each->items = std::min(rows - first, pass);
      each->adds_totals = first > 0;
      each->records = records.get();
      each->pieces = pieces;
      launch(queue, *each);
    }
  }
}

}  // namespace tiga::cuda
