// Every move lowers the strain, so the search ends. Among such moves it takes the one that cuts the
// fewest edges for its relief. A move makes its neighbours' cheaper, so regions move and not
// specks.
#include "graph/rebalance.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <queue>
#include <tuple>
#include <utility>
#include <vector>

#include "support/error.h"

namespace tiga {
namespace {

/// Less than this share of the strain is rounding.
constexpr double kLeastRelief = 1e-12;
/// A queued move is made while its cost has risen by no more than this factor.
constexpr double kStaleness = 1.25;
/// One neighbour changes little for a node with more than these, and rating it again is dear.
constexpr std::size_t kHubDegree = 64;
constexpr int kMaxRounds = 256;
constexpr int kPolishingRounds = 4;
/// Pairs that one search for swaps may try: about a tenth of a second.
constexpr std::int64_t kSwapTrials = std::int64_t{1} << 22;
constexpr std::int64_t kPollNodes = 1024;

class Balancer {
 public:
  Balancer(const Undirected& graph, std::span<std::int64_t> owners, std::int64_t parts,
           const BalanceGoal& goal, Measure last, const Workers& workers)
      : graph_(graph),
        owners_(owners),
        goal_(goal),
        workers_(workers),
        loads_(owners, parts, goal, last),
        links_(parts) {}

  [[nodiscard]] bool balanced() const { return loads_.balanced(); }

  void balance() {
    for (int round = 0; round < kMaxRounds && !balanced(); ++round) {
      if (!move_cheapest() && !swap()) return;
    }
  }

  /// Moves nodes to where more of their neighbours are, as far as the tolerance allows.
  void polish() {
    bool moved = true;
    for (int round = 0; round < kPolishingRounds && std::exchange(moved, false); ++round) {
      for (std::int64_t node = 0; node < graph_.nodes(); ++node) {
        count_links(node);
        const Loads::Shares shares = loads_.shares_of(node);
        const std::int64_t from = owners_[node];
        std::int64_t best = from;
        for (const std::int64_t to : linked_) {
          if (links_[to] > links_[best] && loads_.allows(shares, from, to)) best = to;
        }
        if (best == from) continue;
        move(node, best);
        moved = true;
      }
    }
  }

 private:
  struct Move {
    double cost = 0;
    std::int64_t to = 0;
  };

  /// One node for each class and degree. The others like it would change the loads alike.
  using Kinds = std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t>;

  void move(std::int64_t node, std::int64_t to) {
    loads_.move(loads_.shares_of(node), owners_[node], to);
    owners_[node] = to;
  }

  [[nodiscard]] bool helps(double relief) const { return relief > kLeastRelief * loads_.strain(); }

  void count_links(std::int64_t node) {
    if (++visits_ % kPollNodes == 0) workers_.poll();
    for (const std::int64_t part : linked_) links_[part] = 0;
    linked_.clear();
    for (const std::int64_t other : graph_.around(node)) {
      if (links_[owners_[other]]++ == 0) linked_.push_back(owners_[other]);
    }
  }

  /// The node's best move that helps: to a neighbour's part, or to the one that lacks it most.
  std::optional<Move> rate(std::int64_t node) {
    count_links(node);
    const Loads::Shares shares = loads_.shares_of(node);
    const std::int64_t from = owners_[node];
    std::optional<Move> best;
    const auto consider = [&](std::int64_t to) {
      if (to == from) return;
      const double relief = loads_.relief(shares, from, to);
      if (!helps(relief)) return;
      // Against the root of the strain, a relief stays about the same while the strain falls.
      const auto loss = static_cast<double>(links_[from] - links_[to]);
      const double cost = loss <= 0 ? loss : loss * std::sqrt(std::abs(loads_.strain())) / relief;
      if (!best || cost < best->cost) best = {cost, to};
    };
    for (const std::int64_t to : linked_) consider(to);
    for (const Loads::Share& share : shares) consider(loads_.lightest(share.quantity));
    return best;
  }

  /// Moves each node at most once. Returns whether it moved any.
  bool move_cheapest() {
    // The cost, a turn that makes equal costs spread evenly, and the node.
    using Entry = std::tuple<double, std::int64_t, std::int64_t>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    std::vector<std::int64_t> latest(graph_.nodes());  // a node's last turn, or -1 once it moved
    std::int64_t turns = 0;
    const auto offer = [&](std::int64_t node, const std::optional<Move>& option) {
      if (option) queue.emplace(option->cost, latest[node] = ++turns, node);
    };
    for (std::int64_t node = 0; node < graph_.nodes(); ++node) offer(node, rate(node));
    bool moved = false;
    while (!queue.empty() && !balanced()) {
      const auto [cost, turn, node] = queue.top();
      queue.pop();
      if (turn != latest[node]) continue;
      const std::optional<Move> best = rate(node);
      if (!best || best->cost > std::max(cost, 0.0) * kStaleness) {
        offer(node, best);
        continue;
      }
      move(node, best->to);
      latest[node] = -1;
      moved = true;
      for (const std::int64_t other : graph_.around(node)) {
        if (latest[other] >= 0 && owners_[other] != best->to &&
            graph_.around(other).size() <= kHubDegree) {
          offer(other, rate(other));
        }
      }
    }
    return moved;
  }

  /// For parts so small that any one move upsets a count: exchanges nodes of different degrees.
  bool swap() {
    std::vector<Kinds> kinds(links_.size());
    for (std::int64_t node = 0; node < graph_.nodes(); ++node) {
      const auto at = [&](auto values) { return values.empty() ? 0 : values[node]; };
      kinds[owners_[node]].try_emplace({at(goal_.classes), at(goal_.degrees)}, node);
    }
    bool swapped = false;
    std::int64_t trials = 0;
    for (std::int64_t part = 0; part < std::ssize(kinds); ++part) {
      for (const auto& [kind, node] : kinds[part]) {
        if (trials > kSwapTrials) return swapped;
        if (owners_[node] != part || !loads_.is_outlier(part, loads_.shares_of(node))) continue;
        swapped = exchange(node, kind.first, kinds, trials) || swapped;
      }
    }
    return swapped;
  }

  /// Makes the node's most helpful move to any part, alone or in exchange for one of its class.
  bool exchange(std::int64_t node, std::int64_t of_class, const std::vector<Kinds>& kinds,
                std::int64_t& trials) {
    workers_.poll();
    const std::int64_t from = owners_[node];
    std::tuple<double, std::int64_t, std::int64_t> best;  // the relief, the part, the other node
    for (std::int64_t to = 0; to < std::ssize(kinds); ++to, ++trials) {
      if (to == from) continue;
      best = std::max(best, {loads_.relief(loads_.shares_of(node), from, to), to, -1});
      const auto end = kinds[to].lower_bound({of_class + 1, 0});
      for (auto kind = kinds[to].lower_bound({of_class, 0}); kind != end; ++kind, ++trials) {
        const std::int64_t other = kind->second;
        if (owners_[other] != to) continue;
        best = std::max(best, {loads_.relief(loads_.difference(node, other), from, to), to, other});
      }
    }
    const auto [relief, to, other] = best;
    if (relief == 0 || !helps(relief)) return false;
    move(node, to);
    if (other >= 0) move(other, from);
    return true;
  }

  const Undirected& graph_;
  std::span<std::int64_t> owners_;
  BalanceGoal goal_;
  const Workers& workers_;
  Loads loads_;
  std::vector<std::int64_t> links_;   // the last counted node's neighbours in each part
  std::vector<std::int64_t> linked_;  // the parts where it has any
  std::int64_t visits_ = 0;
};

}  // namespace

bool rebalance(const Undirected& graph, std::span<std::int64_t> owners, std::int64_t parts,
               const BalanceGoal& goal, const Workers& workers) {
  invariant(std::ssize(owners) == graph.nodes(), "each node has an owner");
  for (const Measure last :
       {Measure::ClassEdges, Measure::Edges, Measure::Nodes, Measure::ClassNodes}) {
    Balancer balancer(graph, owners, parts, goal, last, workers);
    if (!balancer.balanced()) {
      balancer.balance();
      balancer.polish();
    }
    if (balancer.balanced()) return last >= Measure::Edges;
  }
  return false;
}

}  // namespace tiga
