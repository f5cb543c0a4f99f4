// Each node gets a *level*, which rises along every edge that cannot be fused. So all the paths
// between two nodes of one level stay on it, and merging any of them leaves the graph acyclic.
#include "flow/regions.h"

#include <algorithm>
#include <map>
#include <queue>
#include <tuple>

#include "support/error.h"

namespace tiga::flow {
namespace {

using Steps = std::vector<std::vector<std::size_t>>;

struct Edge {
  std::size_t to;
  bool fuses;
};

class Cutter {
 public:
  Cutter(const Graph& graph, const IndexSets& sets)
      : graph_(graph),
        sets_(sets),
        edges_(graph.nodes.size()),
        compiles_(graph.nodes.size()),
        level_(graph.nodes.size()) {}

  Steps run() {
    find_edges();
    assign_levels();
    return in_order(split(merge_levels()));
  }

 private:
  /// Last node first, since a view fuses only if all its readers do.
  void find_edges() {
    const std::vector<std::size_t> producer = producers(graph_);
    const std::vector<std::vector<std::size_t>> controls = control_edges(graph_);
    const std::vector<bool> written = written_memory(graph_);
    std::vector<bool> exposed(graph_.memory.size());
    std::vector<bool> returned(graph_.memory.size());
    for (const Value value : graph_.exposed) exposed[value.index()] = true;
    for (const Value value : graph_.results) returned[value.index()] = true;
    const auto must_share = [&](Value x) {
      return returned[x.index()] || written[graph_.memory_of(x)];
    };

    for (std::size_t i = graph_.nodes.size(); i-- > 0;) {
      const Node& node = graph_.nodes[i];
      compiles_[i] = node.program != nullptr;
      if (node.kind == Kind::View && (std::ranges::any_of(node.outputs, must_share) ||
                                      !std::ranges::all_of(edges_[i], &Edge::fuses))) {
        compiles_[i] = false;
        for (Edge& edge : edges_[i]) edge.fuses = false;
      }
      for (const Value input : node.inputs) {
        const Node& source = graph_.nodes[producer[input.index()]];
        if (source.kind == Kind::Input) continue;
        const bool fuses = compiles_[i] && source.program && source.setting == node.setting &&
                           !exposed[input.index()] && sets_.passes(input, i);
        edges_[producer[input.index()]].push_back({i, fuses});
      }
      for (const std::size_t before : controls[i]) edges_[before].push_back({i, false});
    }
  }

  /// Each as early as it can be, so that calls on one graph meet. Maths that follows no call then
  /// moves up to a later reader that it can fuse with.
  void assign_levels() {
    std::vector<std::optional<std::size_t>> call_level(level_.size());
    for (std::size_t i = 0; i < level_.size(); ++i) {
      if (graph_.nodes[i].graph) call_level[i] = level_[i];
      for (const auto [to, fuses] : edges_[i]) {
        level_[to] = std::max(level_[to], level_[i] + (fuses ? 0 : 1));
        if (fuses) call_level[to] = std::max(call_level[to], call_level[i]);
      }
    }
    for (std::size_t i = level_.size(); i-- > 0;) {
      if (call_level[i] == level_[i]) continue;
      std::size_t latest = SIZE_MAX;
      for (const auto [to, fuses] : edges_[i])
        latest = std::min(latest, level_[to] - (fuses ? 0 : 1));
      const auto meets = [&](Edge edge) { return edge.fuses && level_[edge.to] == latest; };
      if (std::ranges::any_of(edges_[i], meets)) level_[i] = latest;
    }
  }

  /// Nodes of one level merge where they pass a value, or visit the same index set. In a body all
  /// do.
  [[nodiscard]] DisjointSets merge_levels() const {
    DisjointSets merged(level_.size());
    std::map<std::tuple<std::size_t, std::size_t, IndexSet>, std::size_t> visitor;
    for (std::size_t i = 0; i < level_.size(); ++i) {
      if (!compiles_[i]) continue;
      const Node& node = graph_.nodes[i];
      for (const Edge edge : edges_[i]) {
        if (level_[edge.to] == level_[i]) merged.join(i, edge.to);
      }
      const auto visit = [&](IndexSet set) {
        merged.join(i, visitor.try_emplace({level_[i], node.setting, set}, i).first->second);
      };
      if (graph_.is_body) visit({});
      for (std::size_t domain = 1; domain < node.program->sets().domains.size(); ++domain) {
        visit(sets_.of(i, ir::Domain(domain)));
      }
    }
    return merged;
  }

  /// A merged set that is too large becomes several runs of its nodes.
  [[nodiscard]] Steps split(const DisjointSets& merged) const {
    struct Open {
      std::size_t step = 0, values = 0;
    };
    std::vector<Open> open(level_.size());
    Steps steps;
    for (std::size_t i = 0; i < level_.size(); ++i) {
      const Node& node = graph_.nodes[i];
      if (node.kind == Kind::Input) continue;
      Open& run = open[merged.find(i)];
      const std::size_t values = node.program ? node.program->size() : 0;
      if (merged.find(i) == i || run.values + values > kRegionValues) {
        run = {.step = steps.size()};
        steps.emplace_back();
      }
      run.values += values;
      steps[run.step].push_back(i);
    }
    return steps;
  }

  /// Of the steps that can run, the one that the program finishes first goes next. Values then live
  /// about as long as they would without fusion.
  [[nodiscard]] Steps in_order(Steps steps) const {
    std::vector<std::size_t> step_of(level_.size());
    for (std::size_t step = 0; step < steps.size(); ++step) {
      for (const std::size_t node : steps[step]) step_of[node] = step;
    }
    const auto for_each_follower = [&](std::size_t step, auto visit) {
      for (const std::size_t node : steps[step]) {
        for (const Edge edge : edges_[node]) {
          if (step_of[edge.to] != step) visit(step_of[edge.to]);
        }
      }
    };
    std::vector<std::size_t> awaited(steps.size());
    for (std::size_t step = 0; step < steps.size(); ++step) {
      for_each_follower(step, [&](std::size_t next) { ++awaited[next]; });
    }
    std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
    for (std::size_t step = 0; step < steps.size(); ++step) {
      if (awaited[step] == 0) ready.push(steps[step].back());
    }
    Steps ordered;
    while (!ready.empty()) {
      const std::size_t step = step_of[ready.top()];
      ready.pop();
      for_each_follower(step, [&](std::size_t next) {
        if (--awaited[next] == 0) ready.push(steps[next].back());
      });
      ordered.push_back(std::move(steps[step]));
    }
    invariant(ordered.size() == steps.size(), "regions wait for each other");
    return ordered;
  }

  const Graph& graph_;
  const IndexSets& sets_;
  /// By node: the later ones that take its outputs or must follow it.
  std::vector<std::vector<Edge>> edges_;
  std::vector<bool> compiles_;
  std::vector<std::size_t> level_;
};

}  // namespace

Steps find_regions(const Graph& graph, const IndexSets& sets) { return Cutter(graph, sets).run(); }

}  // namespace tiga::flow
