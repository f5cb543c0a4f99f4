#include "graph/compare.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "support/error.h"

namespace tiga {
namespace {

void read_sorted_row(const Adjacency& adjacency, std::int64_t row, std::vector<std::int64_t>& out) {
  adjacency.neighbours.visit([&](const auto* neighbours) {
    out.assign(neighbours + adjacency.offsets[row], neighbours + adjacency.offsets[row + 1]);
  });
  std::ranges::sort(out);
}

}  // namespace

std::optional<EdgeDifference> first_difference(const Graph& left, const Graph& right,
                                               const Workers& workers) {
  invariant(left.num(Side::Dst) == right.num(Side::Dst), "compared graphs have the same nodes");
  const Adjacency& left_rows = left.by(Side::Dst, workers);
  const Adjacency& right_rows = right.by(Side::Dst, workers);
  std::vector<std::int64_t> ours;
  std::vector<std::int64_t> theirs;
  for (std::int64_t dst = 0; dst < left_rows.rows; ++dst) {
    if (dst % kChunkWork == 0) workers.poll();
    read_sorted_row(left_rows, dst, ours);
    read_sorted_row(right_rows, dst, theirs);
    if (ours == theirs) continue;
    std::vector<std::int64_t> unmatched;
    std::ranges::set_symmetric_difference(ours, theirs, std::back_inserter(unmatched));
    const std::int64_t src = unmatched.front();
    return EdgeDifference{.src = src,
                          .dst = dst,
                          .in_left = std::ranges::count(ours, src),
                          .in_right = std::ranges::count(theirs, src)};
  }
  return std::nullopt;
}

}  // namespace tiga
