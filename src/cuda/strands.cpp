#include "cuda/strands.h"

#include <algorithm>
#include <array>
#include <bit>

namespace tiga::cuda {
namespace {

/// Each strand costs an addition. So it has a vector of terms at least, and this many once there
/// are enough strands for their vectors to fill a cache line.
constexpr std::int64_t kLongStrand = 6;
constexpr std::int64_t kLineStrands = 8;

int count_strands(std::int64_t terms) {
  const std::int64_t wanted = std::clamp<std::int64_t>(
      std::max(std::min(terms / kNarrow, kLineStrands), terms / kLongStrand), 1, kWarp);
  return static_cast<int>(std::gcd(terms, std::bit_floor<std::uint64_t>(wanted)));
}

}  // namespace

Strands::Strands(std::int64_t its_terms) : terms(its_terms), count(count_strands(terms)) {}

Val Strands::add(Evaluator& evaluator, ir::Combine combine, const std::vector<Access>& own) const {
  const auto parts = static_cast<int>(terms / std::ssize(own));
  if (parts == count) {
    Val sum;
    for (const Access& term : own) sum = evaluator.accumulate(combine, sum, term);
    return sum;
  }
  std::array<std::vector<Access>, 2> halves;
  for (std::size_t i = 0; i < own.size(); ++i) halves.at(i / run(2 * parts) % 2).push_back(own[i]);
  const Val first = add(evaluator, combine, halves[0]);
  return first.apply(ir::math_of(combine), add(evaluator, combine, halves[1]));
}

Val Strands::finish(const Team& team, ir::Combine combine, Val sum, int parts) const {
  // Half as many lanes would have longer runs, which join neighbours, or else more of them.
  for (int nearest = 1; parts > 1; parts /= 2) {
    const bool joins_neighbours = run(parts) < run(parts / 2);
    sum =
        team.combine_pairs(ir::math_of(combine), sum, nearest * (joins_neighbours ? 1 : parts / 2));
    if (joins_neighbours) nearest *= 2;
  }
  return sum;
}

}  // namespace tiga::cuda
