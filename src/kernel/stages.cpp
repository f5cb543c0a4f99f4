#include "kernel/stages.h"

#include <algorithm>
#include <map>
#include <set>

#include "support/error.h"

namespace tiga::kernel {
namespace {

using namespace ir;

/// Instructions that are cheaper to repeat than a store and a load.
constexpr int kCheap = 2;
/// Costs saturate here; they are sums over trees, which shared values make exponential.
constexpr int kHeavy = 1000;
/// Expressions are emitted by recursion, and are cut at this depth.
constexpr int kMaxDepth = 64;

/// The stages that use a value. Depth counts from the goals, so deeper stages run earlier.
struct Demand {
  int depth = -1;
  std::optional<std::size_t> stage;
  bool repeated = false;      // by several stages, or through a broadcast
  bool wastes_lanes = false;  // by a stage that takes one item at a time
  bool broadcast = false;

  void add(const Demand& other) {
    depth = std::max(depth, other.depth);
    repeated |= other.repeated || (stage && other.stage && stage != other.stage);
    wastes_lanes |= other.wastes_lanes;
    broadcast |= other.broadcast;
    if (!stage) stage = other.stage;
  }
};

class Cutter {
 public:
  Cutter(const Program& program, const PerValue<bool>& given, std::span<const Goal> goals,
         const StageOptions& options)
      : program_(program), given_(given), goals_(goals), options_(options) {}

  Stages run() {
    result_.narrow = options_.narrow;
    for (const Value value : program_.values()) assess(value);
    for (std::size_t goal = 0; goal < goals_.size(); ++goal) add_goal(goal);
    // Users come before their operands, so each value is decided with all its uses known.
    for (const Value value : program_.values() | std::views::reverse) {
      if (demand_[value].depth >= 0) decide(value);
    }
    for (const auto& [key, index] : by_key_ | std::views::reverse) {
      result_.stages.push_back(std::move(stages_[index]));
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool is_narrow(Value value) const {
    return program_.type(value).size() <= options_.narrow;
  }

  [[nodiscard]] bool is_long_fold(const Node& node) const {
    return node.op == Op::Fold && !is_narrow(node.operands[0]) &&
           program_.type(node.operands[0]).shape[node.attrs.axis] > kShortFold;
  }

  /// Bottom up: what must be stored whoever uses it, and what the rest costs inline.
  void assess(Value value) {
    const Node& node = program_[value];
    const bool is_local = node.type.domain == options_.domain;
    if (given_[value] || (!is_local && node.type.domain != kUniform)) return;
    int cost = node.op == Op::Math ? info(node.attrs.math).cost : 0;
    for (const Value operand : node.operands) {
      const bool stored_anyway = cost_[operand] > kCheap && !is_narrow(value) &&
                                 (is_narrow(operand) || node.op == Op::Broadcast);
      cost += stored_anyway ? 0 : cost_[operand];
      height_[value] = std::max(height_[value], height_[operand] + 1);
    }
    if (node.op == Op::Fold) cost = (cost + 1) * kShortFold;
    if (node.op == Op::Product || node.op == Op::Lookup || node.op == Op::Scan) {
      for (const Value operand : node.operands) keep_in_memory(operand);
      cost = height_[value] = 0;
    }
    cost_[value] = is_local ? std::min(cost, kHeavy) : 0;
    if (is_long_fold(node) || node.op == Op::Product || node.op == Op::ScanState ||
        height_[value] > kMaxDepth) {
      must_store_[value] = true;
      height_[value] = 0;
      // Maths on narrow values in scratch is best done across items, as they lie.
      cost_[value] = is_narrow(value) ? static_cast<int>(kCheap * node.type.size()) + 1 : 0;
    }
  }

  /// A reshape of what is in memory is there too.
  [[nodiscard]] Value unwrapped(Value value) const {
    while (!given_[value] && program_[value].op == Op::Reshape) value = program_[value].operands[0];
    return value;
  }

  /// For an operand that is read by address.
  void keep_in_memory(Value value) { must_store_[unwrapped(value)] |= !given_[unwrapped(value)]; }

  /// A stage with loops of its own, which shares them with no other.
  void add_alone(StageKind kind, int depth, const Sink& sink, std::span<const Value> operands) {
    by_key_[{depth, kind, {}, {std::ssize(stages_)}}] = stages_.size();
    stages_.push_back({kind, {}, {sink}, kHeavy});
    for (const Value operand : operands) demand_[operand].add({.depth = depth});
  }

  void add_goal(std::size_t index) {
    const Goal& goal = goals_[index];
    const std::int64_t size = program_.type(goal.source).size();
    if (goal.kind == GoalKind::States) return demand_[goal.source].add({.depth = 0});
    if (size == 0) return;
    const Sink sink{.from = {goal.source, {0, {1}}}, .to = {0, {1}}, .goal = index};
    if (goal.partner) {
      keep_in_memory(goal.partner);
      demand_[goal.partner].add({.depth = 0});
    }
    if (goal.kind == GoalKind::Gram) {
      keep_in_memory(goal.source);
      return add_alone(StageKind::Gram, 0, sink, {&goal.source, 1});
    }
    const StageKind kind = kind_for(goal);
    if (kind == StageKind::CopyScalars && options_.writes_scalars) {
      // At the depth of the terms of totals, whose loop it shares.
      return demand_[goal.source].add(add_sink(StageKind::AcrossItems, 1, {}, sink));
    }
    const bool from_scratch = kind == StageKind::CopyScalars || kind == StageKind::AccumulateAlong;
    if (from_scratch) must_store_[unwrapped(goal.source)] = true;
    Demand demand = add_sink(kind, 0, from_scratch ? Space{} : Space{size}, sink);
    demand.wastes_lanes &= !fills_enough(goal.source);
    demand_[goal.source].add(demand);
  }

  /// Whether a narrow value is so cheap that part of a vector beats transposing it and back.
  [[nodiscard]] bool fills_enough(Value value) const {
    const std::int64_t size = program_.type(value).size();
    return is_narrow(value) && size > 2 && cost_[value] <= kCheap * size;
  }

  [[nodiscard]] StageKind kind_for(const Goal& goal) const {
    const bool narrow = is_narrow(goal.source);
    if (goal.kind == GoalKind::Table) return StageKind::AddToTable;
    if (goal.kind == GoalKind::Write) {
      const bool scalar = narrow && program_.type(goal.source).size() == 1;
      return scalar ? StageKind::CopyScalars : StageKind::AcrossFeatures;
    }
    const bool along = narrow && !goal.tracks_winner && !fills_enough(goal.source);
    return along ? StageKind::AccumulateAlong : StageKind::Accumulate;
  }

  void decide(Value value) {
    const Node& node = program_[value];
    Demand demand = demand_[value];
    const bool computes = node.op == Op::Math || node.op == Op::Cast || node.op == Op::Fold;
    const bool wasteful = is_narrow(value) && demand.wastes_lanes;
    const bool is_factor = options_.stores_broadcasts && demand.broadcast && cost_[value] > 0;
    if (must_store_[value] || (computes && is_factor) ||
        (computes && cost_[value] > kCheap && (demand.repeated || wasteful))) {
      result_.stored.push_back(value);
      if (node.op != Op::ScanState) return store(value, demand.depth + 1);
    }
    if (given_[value]) return;
    if (node.op == Op::Scan)
      return add_alone(StageKind::Scan, demand.depth + 1, {{value, {}}}, node.operands);
    demand.repeated |= node.op == Op::Broadcast && demand.wastes_lanes;
    demand.broadcast |= node.op == Op::Broadcast;
    for (const Value operand : node.operands) demand_[operand].add(demand);
  }

  /// Adds the sinks that compute `value` into scratch.
  void store(Value value, int depth) {
    const Node& node = program_[value];
    if (!given_[value] && node.op == Op::Product) {
      return add_alone(StageKind::Product, depth, {{value, {}}, {}, value}, node.operands);
    }
    if (!given_[value] && is_long_fold(node)) {
      const Value x = node.operands[0];
      const Shape space = around(program_.type(x).shape, node.attrs.axis);
      const Sink sink{{x, {0, strides_of(space)}}, {0, {space[2], 0, 1}}, value};
      return demand_[x].add(add_sink(StageKind::FoldFeatures, depth, space, sink));
    }
    if (!given_[value] && node.op == Op::Concat && !is_narrow(value))
      return store_parts(value, depth);
    const Sink sink{{value, {0, {1}}}, {0, {1}}, value};
    const Demand demand =
        is_narrow(value) ? add_sink(StageKind::AcrossItems, depth, {}, sink)
                         : add_sink(StageKind::AcrossFeatures, depth, {node.type.size()}, sink);
    if (given_[value]) return;
    for (const Value operand : node.operands) {
      demand_[operand].add(demand);
      demand_[operand].repeated |= node.op == Op::Broadcast && demand.wastes_lanes;
    }
  }

  void store_parts(Value value, int depth) {
    const Node& node = program_[value];
    const Shape whole = around(node.type.shape, node.attrs.axis);
    std::int64_t start = 0;
    for (const Value part : node.operands) {
      const std::int64_t run = program_.type(part).size() / whole[0];
      const Sink sink{{part, {0, {run, 1}}}, {start, {whole[1] * whole[2], 1}}, value};
      demand_[part].add(add_sink(StageKind::AcrossFeatures, depth, {whole[0], run}, sink));
      start += run;
    }
  }

  /// Puts the sink in the stage that runs the same loops at that depth.
  Demand add_sink(StageKind kind, int depth, Space space, Sink sink) {
    drop_unit_axes(space, sink);
    bool uses_ids = !sink.stored &&
                    (goals_[sink.goal].kind == GoalKind::Write || goals_[sink.goal].tracks_winner);
    if (kind == StageKind::AcrossItems) {
      for (std::int64_t i = 0; i < program_.type(sink.from.value).size(); ++i) {
        sink = {{sink.from.value, {i, {}}}, {}, sink.stored, sink.goal};
        uses_ids |= fit(space, sink, kind);
      }
    } else if (!space.empty()) {
      uses_ids |= fit(space, sink, kind);
    }
    Shape variant;
    if (kind == StageKind::FoldFeatures) variant = sink.to.strides;
    if (!sink.stored && kind != StageKind::AcrossItems)
      variant = {static_cast<std::int64_t>(goals_[sink.goal].kind)};
    const auto [entry, is_new] = by_key_.try_emplace({depth, kind, space, variant}, stages_.size());
    if (is_new) stages_.push_back({kind, space, {}});
    Stage& stage = stages_[entry->second];
    stage.work = std::min(stage.work + cost_[sink.from.value] + 1, kHeavy);
    stage.uses_ids |= uses_ids;
    stage.sinks.push_back(std::move(sink));
    return {depth, entry->second, false, kind != StageKind::AcrossItems};
  }

  static void drop_unit_axes(Space& space, Sink& sink) {
    for (auto axis = std::ssize(space) - 1; axis >= 0 && space.size() > 1; --axis) {
      if (space[axis] != 1) continue;
      for (Shape* list : {&space, &sink.from.view.strides, &sink.to.strides}) {
        list->erase(list->begin() + axis);
      }
    }
  }

  /// Splits the space until every index map under the sink is a view in it. Returns whether the
  /// sink reads anything by edge id.
  bool fit(Space& space, Sink& sink, StageKind kind) {
    while (true) {
      Walk walk{space, sink.stored,
                kind == StageKind::Accumulate && goals_[sink.goal].kind == GoalKind::Rows};
      const std::optional<Split> split = visit(walk, sink.from, sink.from.value);
      if (!split) return walk.uses_ids;
      split->apply(space);
      split->apply(sink.from.view);
      split->apply(sink.to);
    }
  }

  struct Walk {
    const Space& space;
    Value root;
    bool knows_row;
    bool uses_ids = false;
    std::set<Access> seen;
  };

  /// `local` is the value to store on a conflict: this one, or the gather that it is read through.
  std::optional<Split> visit(Walk& walk, const Access& access, Value local) {
    const Node& node = program_[access.value];
    if (node.op == Op::Lookup) return std::nullopt;
    if (given_[access.value] || node.operands.empty()) {
      walk.uses_ids |= node.type.domain == options_.domain;
      return std::nullopt;
    }
    if (must_store_[access.value] && access.value != walk.root) return std::nullopt;
    const bool is_remote = local != access.value;
    if (!is_remote && !walk.seen.insert(access).second) return std::nullopt;
    result_.needs_rows |=
        node.op == Op::Gather && node.attrs.map == options_.map && !walk.knows_row;

    const auto outcome = operands_at(program_, access, walk.space);
    if (const auto* split = std::get_if<Split>(&outcome)) return *split;
    if (std::holds_alternative<Conflict>(outcome)) {
      invariant(local != walk.root, "a value conflicts with its own loops");
      must_store_[local] = true;
      return std::nullopt;
    }
    for (const Access& operand : std::get<std::vector<Access>>(outcome)) {
      const bool stays_remote = is_remote || node.op == Op::Gather;
      if (auto split = visit(walk, operand, stays_remote ? local : operand.value)) return split;
    }
    return std::nullopt;
  }

  const Program& program_;
  const PerValue<bool>& given_;
  std::span<const Goal> goals_;
  StageOptions options_;
  PerValue<int> cost_{program_};
  PerValue<int> height_{program_};
  PerValue<bool> must_store_{program_};
  PerValue<Demand> demand_{program_};
  std::vector<Stage> stages_;
  std::map<std::tuple<int, StageKind, Space, Shape>, std::size_t> by_key_;
  Stages result_;
};

}  // namespace

Stages cut_stages(const Program& program, const PerValue<bool>& given, std::span<const Goal> goals,
                  const StageOptions& options) {
  return Cutter(program, given, goals, options).run();
}

std::string to_string(const Stage& stage) {
  constexpr std::array kNames{
      "across items",     "across features", "fold features", "copy scalars", "accumulate",
      "accumulate along", "product",         "gram",          "add to table", "scan"};
  const auto show = [](const Sink& sink) {
    return to_string(sink.stored ? sink.stored : sink.from.value);
  };
  return cat(kNames.at(static_cast<std::size_t>(stage.kind)),
             stage.space.empty() ? "" : cat(' ', ir::to_string(stage.space)), ": ",
             join(stage.sinks, ", ", show));
}

}  // namespace tiga::kernel
