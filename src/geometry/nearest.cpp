// Points that follow each other in the tree have their k-th neighbours about equally far. So a leaf
// of queries first tries a radius search at a guess, which is exact for each that finds k or more.
// The others walk the tree alone, nearest box first. The guess decides the time, never the result.
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#include "geometry/nearby.h"
#include "geometry/rows.h"
#include "geometry/search.h"
#include "support/memory.h"

namespace tiga::geometry {
namespace {

/// Ranking compares all pairs, which is quicker than sorting up to about so many.
constexpr std::int64_t kMaxRanked = 192;
constexpr std::int64_t kNoId = -1;

struct Found {
  double square = 0;
  std::int64_t id = 0;

  bool operator<(const Found& other) const {
    return square < other.square || (square == other.square && id < other.id);
  }
};

/// One thread's searches.
class alignas(kIndexAlignment) Finder {
 public:
  Finder(const Problem& problem, const Tree& queries, const Tree& candidates, std::int64_t k)
      : problem_(problem),
        queries_(queries),
        tree_(candidates),
        nearby_(candidates),
        point_(problem.queries.dims) {
    // A ball that holds k and three standard deviations more.
    const double count = static_cast<double>(k) + 1;
    const auto dims = static_cast<double>(problem.queries.dims);
    widening_ = std::pow(1 + 3 / std::sqrt(count), 2 / dims);
    most_gathered_ = static_cast<std::int64_t>(std::min(64 * (count + kLeafPoints) * dims, 1e9));
  }

  /// Calls `write(id, neighbours)` for each query of the leaf that has any.
  void search(const Leaf& leaf, const Degrees& degrees, const auto& write) {
    const Node& node = queries_.nodes[leaf.node];
    const std::int64_t size = tree_.starts[leaf.member + 1] - tree_.starts[leaf.member];
    const double limit = size <= kLeafPoints ? std::numeric_limits<double>::max() : guess_;
    const bool is_gathered =
        nearby_.find(leaf.member, queries_.box(leaf.node), limit, most_gathered_) <= most_gathered_;
    if (is_gathered) nearby_.gather();
    double sum = 0;
    for (std::uint32_t query = node.first; query < node.end; ++query) {
      const std::int64_t id = queries_.ids[query];
      const std::int64_t k = degrees[id];
      if (k == 0) continue;
      const std::int64_t self = problem_.exclude_self ? id : kNoId;
      if (!is_gathered || !choose_gathered(query, self, k)) walk(query, leaf.member, self, k);
      write(id, std::span(best_).first(k));
      sum += best_[k - 1].square;
    }
    guess_ = widening_ * sum / (node.end - node.first);
  }

 private:
  bool choose_gathered(std::int64_t query, std::int64_t self, std::int64_t k) {
    const std::span<const std::uint32_t> picked = nearby_.pick(queries_, query);
    if (std::ssize(picked) < k) return false;
    if (near_.size() < picked.size()) near_.resize(picked.size());
    if (best_.size() < picked.size()) best_.resize(picked.size());
    std::int64_t count = 0;
    for (const std::uint32_t place : picked) {
      const std::int64_t id = tree_.ids[nearby_.slots()[place]];
      near_[count] = {nearby_.squares()[place], id};
      count += id != self ? 1 : 0;
    }
    if (count < k) return false;
    if (count > kMaxRanked || !rank(count)) {
      std::nth_element(near_.begin(), near_.begin() + k - 1, near_.begin() + count);
      std::sort(near_.begin(), near_.begin() + k);
      near_.swap(best_);
    }
    return true;
  }

  /// Sorts `near_` into `best_` with no branch, by counting what is nearer than each. It declines
  /// if two tie in float32.
  bool rank(std::int64_t count) {
    using Keys = float __attribute__((vector_size(16)));
    using Ranks = std::int32_t __attribute__((vector_size(16)));
    constexpr double kLargest = std::numeric_limits<float>::max();
    for (std::int64_t i = 0; i < count; ++i)
      keys_[i] = static_cast<float>(std::min(near_[i].square, kLargest));
    for (std::int64_t first = 0; first < count; first += 8) {
      std::array<Keys, 2> own{};
      std::array<Ranks, 2> ranks{};
      std::memcpy(own.data(), &keys_[first], sizeof(own));
      for (std::int64_t other = 0; other < count; ++other) {
        ranks[0] -= keys_[other] < own[0];
        ranks[1] -= keys_[other] < own[1];
      }
      std::memcpy(&ranks_[first], ranks.data(), sizeof(ranks));
    }
    std::int64_t total = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      best_[ranks_[i]] = near_[i];
      total += ranks_[i];
    }
    return 2 * total == count * (count - 1);
  }

  /// A bound on everything below a node. With the id, equal points are not all visited.
  [[nodiscard]] Found bound_of(std::int64_t node) const {
    const double gap = with_dims(tree_.columns.dims, [&](auto dims) {
      return squared_gap(tree_.box(node), point_.data(), point_.data(), dims);
    });
    return {gap, tree_.nodes[node].least_id};
  }

  void walk(std::int64_t query, std::int64_t member, std::int64_t self, std::int64_t k) {
    queries_.copy_point(query, point_.data());
    best_.resize(std::max(k, std::ssize(best_)));
    const std::span<Found> heap = std::span(best_).first(k);
    std::ranges::fill(heap, Found{std::numeric_limits<double>::infinity()});
    stack_.assign(1, {{}, tree_.roots[member]});
    while (!stack_.empty()) {
      const auto [bound, node] = stack_.back();
      stack_.pop_back();
      if (heap.front() < bound) continue;
      if (tree_.is_leaf(node)) {
        scan(tree_.nodes[node], self, heap);
        continue;
      }
      std::pair near(bound_of(node + 1), node + 1);
      std::pair<Found, std::int64_t> far(bound_of(tree_.nodes[node + 1].after),
                                         tree_.nodes[node + 1].after);
      if (far.first < near.first) std::swap(near, far);
      stack_.push_back(far);
      stack_.push_back(near);
    }
    std::ranges::sort(heap, std::less<>());
  }

  void scan(const Node& leaf, std::int64_t self, std::span<Found> heap) {
    const std::int64_t count = picker_.near_point(
        {tree_.columns, leaf.first, leaf.end, heap.front().square, picked_.data(), squares_.data()},
        point_.data());
    for (const std::uint32_t slot : std::span(picked_).first(count)) {
      const Found found{squares_[slot - leaf.first], tree_.ids[slot]};
      if (found.id == self || heap.front() < found) continue;
      std::ranges::pop_heap(heap, std::less<>());
      heap.back() = found;
      std::ranges::push_heap(heap, std::less<>());
    }
  }

  const Problem& problem_;
  const Tree& queries_;
  const Tree& tree_;
  Picker picker_ = pickers().front();
  Nearby nearby_;
  double widening_ = 1, guess_ = 0;
  std::int64_t most_gathered_ = 0;
  std::vector<double> point_;
  std::vector<Found> near_, best_;
  std::vector<std::pair<Found, std::int64_t>> stack_;
  std::array<float, kMaxRanked> keys_{};
  std::array<std::int32_t, kMaxRanked> ranks_{};
  std::array<std::uint32_t, kLeafPoints + kPickPadding> picked_{};
  std::array<double, kLeafPoints + kPickPadding> squares_{};
};

Degrees degrees_of(const Problem& problem, const Tree& candidates, std::int64_t k) {
  Degrees degrees(problem);
  double edges = 0;
  for (std::int64_t id = 0; id < problem.queries.count; ++id) {
    const std::int64_t member = problem.queries.member(id);
    const bool has_self = problem.exclude_self && id < problem.candidates.count &&
                          problem.candidates.member(id) == member;
    const std::int64_t size = candidates.starts[member + 1] - candidates.starts[member];
    edges += degrees[id] = std::min(k, size - (has_self ? 1 : 0));
  }
  Room{physical_memory(), "k", static_cast<double>(k)}.require_edges(edges, 8);
  return degrees;
}

}  // namespace

Graph nearest(const Problem& problem, std::int64_t k, const Workers& workers) {
  require_size(problem);
  const Tree candidates(problem.candidates, problem.members, workers);
  std::optional<Tree> own;
  const Tree& queries = problem.queries == problem.candidates
                            ? candidates
                            : own.emplace(problem.queries, problem.members, workers);
  const Degrees degrees = degrees_of(problem, candidates, k);
  Rows rows(problem, degrees);
  const auto write = [&](std::int64_t id, std::span<const Found> best) {
    rows.neighbours.visit([&](auto* neighbours) {
      std::ranges::transform(best, neighbours + rows.offsets[id], &Found::id);
    });
  };
  std::vector<Finder> team(std::max(workers.threads, 1), {problem, queries, candidates, k});
  const std::int64_t leaves = std::ssize(queries.leaves);
  const std::int64_t grain = leaves_per_task(problem, k);
  parallel_for(ceil_div(leaves, grain), workers, [&](std::int64_t task, int worker) {
    for (std::int64_t leaf = task * grain; leaf < std::min((task + 1) * grain, leaves); ++leaf)
      team[worker].search(queries.leaves[leaf], degrees, write);
  });
  return std::move(rows).finish();
}

}  // namespace tiga::geometry
