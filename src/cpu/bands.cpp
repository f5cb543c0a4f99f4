#include "cpu/bands.h"

#include <algorithm>

#include "cpu/band_stages.h"
#include "cpu/lanes.h"
#include "kernel/outlets.h"
#include "support/arithmetic.h"

namespace tiga::cpu {
namespace {

using ir::Op;
using ir::Value;

/// On a stencil, wider items fill a vector better by themselves.
constexpr std::int64_t kWidestOnStencil = 4;
/// Fields on edges move a lane at a time, so only narrow ones repay a band: a score for each head.
constexpr std::int64_t kWidestEdgeField = 16;
/// Scratch holds each value for all of a band's rows.
constexpr std::int64_t kWidestValue = 16384;

/// Turns in a block. With wide values, one feature of a block's stored values takes a quarter of
/// the nearest cache, and merging into the results is a twentieth of a reduction.
constexpr std::int64_t kWideTurns = 8 * kTurnUnit;
/// With narrow ones that are not stored, only rounding limits a block.
constexpr std::int64_t kNarrowTurns = 40 * kTurnUnit;
/// All that a block stores should stay in the second-level cache.
constexpr std::int64_t kStoredBytes = std::int64_t{384} << 10;

/// Rows in a tile. A stencil is bound by memory, which is faster with reads and writes both under
/// way.
constexpr std::int64_t kLongestTile = 128;

/// A stencil of scalars up to this cost spends as much on masks and loops as on its work. Its whole
/// tiles get a copy of their own, with no masks and this many vectors a band: a tenth off the time.
constexpr ir::Cost kLightStencilCost = 32;
constexpr int kLightVectors = 4;

bool is_light(const ir::Program& program, const plan::Step& step) {
  const auto is_wide = [&](Value value) {
    const ir::Node& node = program[value];
    return (node.op == Op::Gather || node.op == Op::Reduce) && node.type.size() > 1;
  };
  return cost_of(program, step) <= kLightStencilCost &&
         std::ranges::none_of(step.computes, is_wide);
}

class BandScheduler {
 public:
  BandScheduler(const ir::Program& program, const plan::Step& step, const Target& target)
      : e_(program, step, target, EdgeOrder::ByRow),
        b_(e_.b),
        part_(e_.goals.edges),
        is_stencil_(program.sets().relation(step.map).form == ir::Form::Stencil),
        is_light_(is_stencil_ && is_light(program, step)),
        // A register tile takes four vectors by six of 32 registers, or two by six of 16.
        lanes_(e_.lanes * (is_stencil_ ? 1 : target.registers / 8)),
        varies_(program) {
    ir::PerValue<bool> given(program);
    for (const Value value : step.reads) given[value] = true;
    stages_ = cut_stages(program, given, part_.goals,
                         {program.sets().edges(step.map), step.map, 0, !is_stencil_});
    if (e_.sizes.tile != kUnbounded)
      e_.sizes.tile = round_up(std::min(e_.sizes.tile, kLongestTile), lanes_);
    if (is_light_) e_.sizes.tile = kTallestBand;
    find_varying();
  }

  Schedule run() && {
    e_.for_each_tile([&](const Items& tile) {
      if (!is_light_) return emit_tile(tile, lanes_, false);
      const auto whole = [&] {
        emit_tile({.first = tile.first, .count = b_.index(kTallestBand)}, kLightVectors * lanes_,
                  true);
        return Vals{};
      };
      const auto ragged = [&] {
        emit_tile(tile, lanes_, false);
        return Vals{};
      };
      b_.branch(equal(tile.count, kTallestBand), whole, ragged);
    });
    return std::move(e_).finish();
  }

 private:
  void find_varying() {
    for (const Value value : e_.program.values()) {
      const ir::Node& node = e_.program[value];
      if (node.op == Op::Gather) {
        varies_[value] = is_stencil_ || node.attrs.map == e_.step.map;
      } else if (node.op != Op::Offset && node.type.domain != ir::kUniform) {
        varies_[value] = node.operands.empty() ||
                         std::ranges::binary_search(e_.step.reads, value) ||
                         std::ranges::any_of(node.operands, [&](Value x) { return varies_[x]; });
      }
    }
  }

  [[nodiscard]] std::int64_t turns_in_a_block(int lanes) const {
    std::int64_t bytes = 0;
    for (const Value value : stages_.stored) bytes += e_.program.type(value).bytes() * lanes;
    if (bytes > 0)
      return std::clamp(kStoredBytes / bytes / kTurnUnit * kTurnUnit, kTurnUnit, kWideTurns);
    const auto is_wide = [](const Stage& stage) { return ir::size_of(stage.space) > kTurnUnit; };
    return std::ranges::any_of(stages_.stages, is_wide) ? kWideTurns : kNarrowTurns;
  }

  /// `is_whole` says that every band has all its rows.
  void emit_tile(const Items& tile, int lanes, bool is_whole) {
    std::map<Value, Place> known = e_.reads;
    const auto array_of = [&](Value value) { return e_.ports.array_of(value); };
    std::vector<Outlet> outlets =
        row_outlets(e_.program, part_, {array_of, e_.scratch, tile.first, e_.sizes.tile}, known);
    for (std::size_t i = 0; i < outlets.size(); ++i) {
      if (!part_.goals[i].ends_rows())
        outlets[i] = e_.ports.item_outlet(part_.goals[i], part_.yields[i], {});
    }
    b_.loop(b_.index(0), tile.count, lanes, [&](Val slot) {
      const Val count = is_whole ? b_.index(lanes) : min(tile.count - slot, lanes);
      const auto rows =
          (is_stencil_ ? stencil_rows : range_rows)(e_, tile.first + slot, count, lanes);
      emit_band(*rows, outlets, slot);
    });
    e_.emit_nodes(tile, known);
  }

  /// A total is reduced over each row too, and then over the lanes.
  void emit_band(const BandRows& rows, std::span<const Outlet> outlets, Val slot) {
    std::vector<Planes> results(outlets.size());
    std::vector<Planes> winners(outlets.size());
    for (std::size_t i = 0; i < outlets.size(); ++i) {
      const Goal& goal = part_.goals[i];
      if (goal.kind != GoalKind::Write)
        results[i] =
            filled(rows, outlets[i].value, ir::identity_of(goal.combine, outlets[i].value.dtype));
      if (goal.tracks_winner) winners[i] = filled(rows, outlets[i].winner, Scalar::integer(-1));
    }
    emit_blocks(rows, outlets, results, winners);
    for (std::size_t i = 0; i < outlets.size(); ++i) {
      const Goal& goal = part_.goals[i];
      if (goal.kind == GoalKind::Total) add_lanes(rows, results[i], outlets[i].value);
      if (goal.kind == GoalKind::Rows) copy_out(rows, results[i], outlets[i].value, slot);
      if (goal.tracks_winner) copy_out(rows, winners[i], outlets[i].winner, slot);
    }
  }

  void emit_blocks(const BandRows& rows, std::span<const Outlet> outlets,
                   std::span<const Planes> results, std::span<const Planes> winners) {
    const std::int64_t turns = turns_in_a_block(rows.lanes());
    std::map<Value, Planes> planes;
    std::map<Value, Place> stored;
    for (const Value value : stages_.stored) {
      const ir::Type& type = e_.program.type(value);
      planes[value] = Planes(e_.scratch, {type.dtype, rows.lanes()}, type.size(), turns);
      stored[value] = planes[value].as_place();
    }
    const auto emit_block = [&](Val first, Val end) {
      const Frame stages{{e_.program, {first}, e_.reads, stored, part_.goals, outlets}, e_.machine};
      const BandFrame frame{stages, rows,    e_.step.map, first,  end,
                            planes, results, winners,     varies_};
      for (const Stage& stage : stages_.stages) emit_band_stage(frame, stage);
    };
    if (is_stencil_ && planes.empty()) return emit_block(rows.first_turn(), rows.end_turn());
    b_.loop(rows.first_turn(), rows.end_turn(), turns,
            [&](Val first) { emit_block(first, min(first + turns, rows.end_turn())); });
  }

  void for_each_feature(const Place& like, const std::function<void(const Element&)>& body) {
    b_.loop(b_.index(0), b_.index(like.size), 1, [&](Val feature) { body({feature}); });
  }

  Planes filled(const BandRows& rows, const Place& like, Scalar value) {
    const Planes planes(e_.scratch, {like.dtype, rows.lanes()}, like.size);
    for_each_feature(like, [&](const Element& feature) {
      planes.store(feature, b_.constant(value, {like.dtype}));
    });
    return planes;
  }

  void add_lanes(const BandRows& rows, const Planes& sums, const Place& total) {
    for_each_feature(total, [&](const Element& feature) {
      const Val sum =
          combine_lanes(ir::Combine::Sum, {select(rows.holds_row(), sums.load(feature), 0)})[0];
      total.store(feature, 0, 1, total.load(feature, 0, 1) + sum);
    });
  }

  void copy_out(const BandRows& rows, const Planes& from, const Place& to, Val slot) {
    if (to.size == 1) return b_.store(to.item(slot).base, from.load({b_.index(0)}), rows.count());
    const Space space{to.size};
    const View all{0, {1}};
    for_each_strip(b_, {space, {0}, e_.lanes, 1}, [&](std::span<const Point> strip) {
      b_.loop(b_.index(0), rows.count(), 1, [&](Val lane) {
        to.item(slot + lane).store(all, strip[0], from.as_place().item(lane).load(all, strip[0]));
      });
    });
  }

  StepEmitter e_;
  Builder& b_;
  const Part& part_;
  bool is_stencil_, is_light_;
  /// The rows of a band, but in a light stencil's whole tiles.
  int lanes_;
  Stages stages_;
  ir::PerValue<bool> varies_;
};

bool traverses_implicit(const ir::Program& program, const plan::Step& step) {
  return step.kind == plan::StepKind::Traversal && program.sets().relation(step.map).is_implicit();
}

/// What bands can do with each value of a traversal.
class Suitability {
 public:
  Suitability(const ir::Program& program, const plan::Step& step)
      : program_(program),
        step_(step),
        edges_(program.sets().edges(step.map)),
        widest_(program.sets().relation(step.map).form == ir::Form::Stencil ? kWidestOnStencil
                                                                            : kWidestValue) {}

  [[nodiscard]] bool is_on_edges(Value value) const {
    return program_.type(value).domain == edges_;
  }

  [[nodiscard]] bool reads(Value value) const {
    return program_.type(value).size() > 0 && suits_memory(value);
  }
  [[nodiscard]] bool writes(Value value) const {
    return !is_on_edges(value) || suits_memory(value);
  }

  [[nodiscard]] bool computes(Value value) const {
    const ir::Node& node = program_[value];
    if (node.type.size() == 0 || node.op == Op::Scan || step_.scatters(node)) return false;
    if (node.op == Op::Gram || node.op == Op::TableSum) return !is_on_edges(node.operands[0]);
    if (node.op == Op::Reduce) return node.type.size() <= widest_;
    return !is_on_edges(value) || (node.op != Op::Product && node.type.size() <= kWidestValue);
  }

 private:
  [[nodiscard]] bool suits_memory(Value value) const {
    const ir::Type& type = program_.type(value);
    if (type.domain == ir::kUniform || program_[value].op == Op::Offset) return true;
    return type.size() <= std::min(widest_, is_on_edges(value) ? kWidestEdgeField : widest_);
  }

  const ir::Program& program_;
  const plan::Step& step_;
  ir::Domain edges_;
  std::int64_t widest_;
};

}  // namespace

bool suits_bands(const ir::Program& program, const plan::Step& step) {
  if (!traverses_implicit(program, step)) return false;
  const Suitability bands(program, step);
  return std::ranges::all_of(step.reads, [&](Value x) { return bands.reads(x); }) &&
         std::ranges::all_of(step.computes, [&](Value x) { return bands.computes(x); }) &&
         std::ranges::all_of(step.writes, [&](Value x) { return bands.writes(x); });
}

std::vector<Value> values_for_bands(const ir::Program& program, const plan::Step& step) {
  if (!traverses_implicit(program, step)) return {};
  const Suitability bands(program, step);
  std::set<Value> barred;
  for (const Value value : step.reads) {
    if (!bands.reads(value)) barred.insert(value);
  }
  const auto is_barred = [&](Value value) { return barred.contains(value); };
  std::vector<Value> values;
  for (const Value value : step.computes) {
    if (!bands.is_on_edges(value)) continue;
    if (bands.computes(value) && std::ranges::none_of(program[value].operands, is_barred)) {
      values.push_back(value);
    } else {
      barred.insert(value);
    }
  }
  return values;
}

Schedule schedule_bands(const plan::Plan& plan, const plan::Step& step, const Target& target) {
  return BandScheduler(plan.program, step, target).run();
}

}  // namespace tiga::cpu
