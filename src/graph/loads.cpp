#include "graph/loads.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/memory.h"

namespace tiga {
namespace {

/// Moves aim inside the tolerance, so that their pull does not fade just short of it.
constexpr double kAim = 0.035;

}  // namespace

std::int64_t Loads::Band::distance(std::int64_t sum) const {
  return std::max({least - sum, sum - most, std::int64_t{0}});
}

double Loads::Quantity::strain(std::int64_t sum) const {
  const double distance = scale * wanted.distance(sum);
  return distance * distance;
}

Loads::Loads(std::span<const std::int64_t> owners, std::int64_t parts, const BalanceGoal& goal,
             Measure last)
    : goal_(goal), last_(last) {
  const std::int64_t count = goal.classes.empty() ? 2 : 2 * (std::ranges::max(goal.classes) + 2);
  require_memory(count * parts, sizeof(std::int64_t), "a count for each class and part",
                 "use fewer classes");
  quantities_.assign(count, {.sums = std::vector<std::int64_t>(parts)});
  std::vector<std::int64_t> heaviest(count);
  for (std::int64_t node = 0; node < std::ssize(owners); ++node) {
    for (const auto [quantity, amount] : shares_of(node)) {
      quantities_[quantity].sums[owners[node]] += amount;
      heaviest[quantity] = std::max(heaviest[quantity], amount);
    }
  }
  for (std::int64_t index = 0; index < count; ++index) {
    const bool class_edges = index > 1 && index % 2 == 1;
    set_bands(quantities_[index], heaviest[index], class_edges);
  }
}

// A `loose` quantity may be off by its heaviest node: a small class's edges cannot be cut finer,
// and trying would only cut more edges.
void Loads::set_bands(Quantity& quantity, std::int64_t heaviest, bool loose) {
  const std::vector<std::int64_t>& sums = quantity.sums;
  const double mean = static_cast<double>(std::reduce(sums.begin(), sums.end())) / sums.size();
  const auto band = [&](double tolerance) {
    const double slack = std::max<double>(tolerance * mean, loose ? heaviest : 0);
    return Band{static_cast<std::int64_t>(std::min(std::ceil(mean - slack), std::floor(mean))),
                static_cast<std::int64_t>(std::max(std::floor(mean + slack), std::ceil(mean)))};
  };
  quantity.allowed = band(kBalanceTolerance);
  quantity.wanted = band(kAim);
  quantity.scale = 1 / std::max(mean, 1.0);
  quantity.lightest = std::ranges::min_element(sums) - sums.begin();
  for (const std::int64_t sum : sums) {
    outliers_ += quantity.allowed.distance(sum) > 0 ? 1 : 0;
    strain_ += quantity.strain(sum);
  }
}

Loads::Shares Loads::shares_of(std::int64_t node) const {
  Shares shares;
  const auto add = [&](Measure measure, std::int64_t quantity, std::int64_t amount) {
    if (measure <= last_) shares.items[shares.count++] = {quantity, amount};
  };
  const bool by_edges = !goal_.degrees.empty();
  add(Measure::Nodes, 0, 1);
  if (by_edges) add(Measure::Edges, 1, goal_.degrees[node]);
  if (goal_.classes.empty()) return shares;
  const std::int64_t first = 2 * (goal_.classes[node] + 1);
  add(Measure::ClassNodes, first, 1);
  if (by_edges) add(Measure::ClassEdges, first + 1, goal_.degrees[node]);
  return shares;
}

Loads::Shares Loads::difference(std::int64_t node, std::int64_t other) const {
  Shares shares = shares_of(node);
  const Shares back = shares_of(other);
  for (std::size_t at = 0; at < shares.count; ++at)
    shares.items[at].amount -= back.items[at].amount;
  return shares;
}

bool Loads::is_outlier(std::int64_t part, const Shares& shares) const {
  return std::ranges::any_of(shares, [&](const Share& share) {
    const Quantity& quantity = quantities_[share.quantity];
    return quantity.allowed.distance(quantity.sums[part]) > 0;
  });
}

double Loads::relief(const Shares& shares, std::int64_t from, std::int64_t to) const {
  double relief = 0;
  for (const auto [index, amount] : shares) {
    const Quantity& quantity = quantities_[index];
    const std::int64_t giver = quantity.sums[from];
    const std::int64_t taker = quantity.sums[to];
    relief += (quantity.strain(giver) + quantity.strain(taker)) -
              (quantity.strain(giver - amount) + quantity.strain(taker + amount));
  }
  return relief;
}

bool Loads::allows(const Shares& shares, std::int64_t from, std::int64_t to) const {
  return std::ranges::all_of(shares, [&](const Share& share) {
    const Quantity& quantity = quantities_[share.quantity];
    return share.amount == 0 || (quantity.sums[from] - share.amount >= quantity.allowed.least &&
                                 quantity.sums[to] + share.amount <= quantity.allowed.most);
  });
}

void Loads::move(const Shares& shares, std::int64_t from, std::int64_t to) {
  strain_ -= relief(shares, from, to);
  for (const auto [index, amount] : shares) {
    Quantity& quantity = quantities_[index];
    std::vector<std::int64_t>& sums = quantity.sums;
    const auto outliers = [&] {
      return (quantity.allowed.distance(sums[from]) > 0 ? 1 : 0) +
             (quantity.allowed.distance(sums[to]) > 0 ? 1 : 0);
    };
    outliers_ -= outliers();
    sums[from] -= amount;
    sums[to] += amount;
    outliers_ += outliers();
    if (quantity.lightest == to) quantity.lightest = std::ranges::min_element(sums) - sums.begin();
    if (sums[from] < sums[quantity.lightest]) quantity.lightest = from;
  }
}

}  // namespace tiga
