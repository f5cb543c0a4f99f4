#include "plan/fuse.h"

#include <algorithm>

#include "ir/cost.h"
#include "plan/memory.h"
#include "plan/rivals.h"
#include "support/error.h"

namespace tiga::plan {
namespace {

using namespace ir;

bool ends_rows(const Node& node) { return node.op == Op::Reduce || node.op == Op::ScanFinal; }

/// Whether a node value is a run of elements of a value in memory, which a gather reads in place.
/// Half floats are widened as they are read, which halves what is gathered and saves a copy.
bool is_window(const Program& program, const Node& node) {
  const auto renames = [&](const Node& x) {
    return x.op == Op::Reshape || x.op == Op::StopGradient ||
           (x.op == Op::Cast && is_half(program.type(x.operands[0]).dtype));
  };
  if (node.op != Op::Slice) return renames(node);
  Value whole = node.operands[0];
  while (renames(program[whole])) whole = program[whole].operands[0];
  return program[whole].op != Op::Slice;
}

/// Whether computing a uniform value again for every node or edge costs next to nothing.
bool is_trivial(const Node& node) {
  return class_of(node.op) != OpClass::Feature && (node.op != Op::Math || node.type.size() == 1);
}

/// The values that are read from another domain, and cannot be computed where they are read.
PerValue<bool> find_remote(const Program& program) {
  PerValue<bool> demanded(program);
  PerValue<bool> remote(program);
  for (const Value value : program.values() | std::views::reverse) {
    const Node& node = program[value];
    if (demanded[value] && !is_given(node)) {
      const bool in_place = node.type.domain == kUniform ? !is_total(node.op) && is_trivial(node)
                                                         : is_window(program, node);
      remote[value] |= !in_place;
    }
    if (ends_rows(node) || is_total(node.op)) continue;
    for (const Value operand : node.operands) {
      const bool crosses = program.type(operand).domain != node.type.domain;
      demanded[operand] |= crosses || (demanded[value] && !remote[value]);
      const bool by_address = node.op == Op::Scan || node.op == Op::Product ||
                              node.op == Op::Lookup || is_exchange(node.op);
      remote[operand] |= crosses && by_address && !is_given(program[operand]);
    }
  }
  return remote;
}

class Fuser {
 public:
  Fuser(const Program& program, const Prices& prices)
      : program_(program), prices_(prices), remote_(find_remote(program)), made_(program) {
    std::vector<Value> edge_values;
    PerValue<bool> is_output(program);
    for (const Value output : program.outputs()) is_output[output] = true;
    for (const Value value : program.values()) {
      const Node& node = program[value];
      if (is_output[value] || remote_[value] || ends_rows(node) || is_total(node.op) ||
          is_exchange(node.op)) {
        pending_.push_back(value);
      }
      if (on_edges(value) || remote_[value]) edge_values.push_back(value);
    }
    urgent_ = reachable(program, edge_values);
  }

  std::vector<Step> run() {
    std::vector<Step> steps;
    while (!pending_.empty()) {
      steps.push_back(next_step());
      for (const Value goal : steps.back().writes) made_[goal] = true;
      std::erase_if(pending_, [&](Value goal) { return made_[goal]; });
    }
    return steps;
  }

 private:
  [[nodiscard]] bool on_edges(Value value) const {
    return static_cast<bool>(program_.sets().relation_of(program_.type(value).domain));
  }

  /// An exchange starts as soon as it can. Then come maps that traversals wait for; other maps
  /// wait, to join the end of a traversal. A traversal that can take all the reductions of its
  /// direction goes before one that cannot.
  [[nodiscard]] Step next_step() const {
    const auto exists = [&](Value x) { return made_[x] || is_given(program_[x]); };
    for (const Value goal : pending_) {
      const Node& node = program_[goal];
      if (is_exchange(node.op) && std::ranges::all_of(node.operands, exists))
        return {StepKind::Exchange, node.type.domain, node.attrs.map, {}, {}, {goal}};
    }
    std::optional<Step> best;
    int best_rank = 0;
    for (Step& step : candidates()) {
      step.writes = goals_for(step);
      const int rank = rank_of(step);
      if (rank > best_rank) {
        best_rank = rank;
        best = std::move(step);
      }
    }
    if (!best) bug("no step can run");
    best->writes = without_rivals(program_, *best, made_, prices_.line);
    return *best;
  }

  [[nodiscard]] std::vector<Step> candidates() const {
    const Sets& sets = program_.sets();
    std::vector<Step> steps;
    for (std::size_t i = 0; i < sets.domains.size(); ++i) {
      if (!sets.relation_of(Domain(i))) steps.push_back({StepKind::Map, Domain(i)});
    }
    for (std::size_t i = 0; i < sets.relations.size(); ++i) {
      for (const End end : {End::Dst, End::Src}) {
        const Map map{RelationId(i), end};
        steps.push_back({StepKind::Traversal, sets.nodes(map), map});
      }
    }
    return steps;
  }

  [[nodiscard]] int rank_of(const Step& step) const {
    const auto any_goal = [&](auto test) { return std::ranges::any_of(step.writes, test); };
    if (step.writes.empty()) return 0;
    if (step.kind == StepKind::Map) return any_goal([&](Value x) { return urgent_[x]; }) ? 6 : 2;
    const auto is_mine = [&](Value x) { return ends_rows(program_[x]) && map_of(x) == step.map; };
    const auto mine = std::ranges::count_if(step.writes, is_mine);
    const bool scatters = any_goal([&](Value x) { return step.scatters(program_[x]); });
    if (mine > 0 || scatters) return mine == std::ranges::count_if(pending_, is_mine) ? 5 : 4;
    const auto needs_edges = [&](Value x) {
      const Node& node = program_[x];
      return on_edges(x) || ends_rows(node) || (is_total(node.op) && on_edges(node.operands[0]));
    };
    return any_goal(needs_edges) ? 3 : 0;
  }

  [[nodiscard]] Map map_of(Value value) const {
    const Node& node = program_[value];
    return (node.op == Op::ScanFinal ? program_[node.operands[0]] : node).attrs.map;
  }

  /// What is known of a value, for one step that might come next.
  struct Reach {
    bool anywhere = false;  // any step could read or compute it
    bool here = false;      // this step can
    bool ordered = false;   // it follows from a scan, so only that scan's traversals can
  };

  [[nodiscard]] std::vector<Value> goals_for(const Step& step) const {
    const bool traverses = step.kind == StepKind::Traversal;
    const auto visits = [&](Value value) {
      const Domain domain = program_.type(value).domain;
      return domain == step.domain || (traverses && domain == program_.sets().edges(step.map));
    };
    PerValue<Reach> reach(program_);
    for (const Value value : program_.values()) {
      reach[value] = reach_of(value, reach);
      const Node& node = program_[value];
      if (!made_[value] && (node.op == Op::Scan || node.op == Op::Reduce)) {
        reach[value].here &= traverses && node.attrs.map == step.map;
      }
    }
    std::vector<Value> goals;
    std::ranges::copy_if(pending_, std::back_inserter(goals), [&](Value goal) {
      const Node& node = program_[goal];
      if (is_total(node.op)) {
        return visits(node.operands[0]) && reach[node.operands[0]].here &&
               reach[node.operands.back()].here;
      }
      return visits(goal) && reach[goal].here;
    });
    if (traverses) add_scatters(step.map, reach, goals);
    return goals;
  }

  /// A traversal takes the sums of the other direction too if they follow from its scans, or if a
  /// traversal of their own would repeat too much of its work, or read an edge field out of order
  /// for the sake of a scalar.
  void add_scatters(Map map, const PerValue<Reach>& reach, std::vector<Value>& goals) const {
    std::vector<Value> sums;
    Cost price = 0;
    for (const Value goal : pending_) {
      const Node& node = program_[goal];
      if (node.op == Op::Reduce && node.attrs.map == map.opposite() &&
          node.attrs.combine == Combine::Sum && reach[node.operands[0]].here) {
        sums.push_back(goal);
        price += prices_.scatter * static_cast<Cost>(node.type.size());
      }
    }
    if (sums.empty()) return;
    const PerValue<bool> mine = reachable(program_, goals, [&](Value x) { return made_[x]; });
    const PerValue<bool> theirs = reachable(program_, sums, [&](Value x) {
      return made_[x] ||
             (mine[x] && prices_.stores_on_edges && worth_storing(program_, x, Order::Other));
    });
    Cost repeated = 0;
    Cost misses = 0;
    for (const Value value : program_.values()) {
      if (!theirs[value] || !on_edges(value)) continue;
      if (mine[value]) repeated += work_of(program_, value);
      // Edge fields usually lie in the order of their destinations.
      if (program_[value].op == Op::Input && map.end == End::Dst) misses = prices_.disorder;
    }
    // An implicit graph's rows cost the same either way, and its fastest schedule cannot scatter.
    const bool pays = repeated + misses > price && !program_.sets().relation(map).is_implicit();
    for (const Value sum : sums) {
      if (pays || reach[program_[sum].operands[0]].ordered) goals.push_back(sum);
    }
    std::ranges::sort(goals);
  }

  [[nodiscard]] Reach reach_of(Value value, const PerValue<Reach>& reach) const {
    const Node& node = program_[value];
    if (made_[value]) return {.anywhere = true, .here = true};
    if (is_total(node.op) || is_exchange(node.op)) return {};
    Reach result{.anywhere = !remote_[value] && !ends_rows(node) && node.op != Op::Scan,
                 .here = true,
                 .ordered = node.op == Op::Scan};
    for (const Value operand : node.operands) {
      const bool local = ends_rows(node) || program_.type(operand).domain == node.type.domain;
      result.anywhere &= reach[operand].anywhere;
      result.here &= local ? reach[operand].here : reach[operand].anywhere;
      result.ordered |= reach[operand].ordered && !ends_rows(node);
    }
    return result;
  }

  const Program& program_;
  Prices prices_;
  PerValue<bool> remote_;
  PerValue<bool> made_;
  PerValue<bool> urgent_{program_};
  std::vector<Value> pending_;
};

}  // namespace

std::vector<Step> fuse(const Program& program, const Prices& prices) {
  return Fuser(program, prices).run();
}

}  // namespace tiga::plan
