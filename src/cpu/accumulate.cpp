// Reductions over rows, and totals, which treat a whole block as one row.
//
// Each segment starts from the identity, in registers. If earlier edges of its row were seen in
// another block or piece, its result is then merged into theirs.
#include "cpu/emit.h"
#include "cpu/feature_lanes.h"
#include "cpu/lanes.h"

namespace tiga::cpu {
namespace {

/// A reduction so far. `winner` is absent unless the goal tracks it, and is -1 before any edge.
struct Partial {
  Val value, winner;
};

/// Whether a maximum or minimum moved. A NaN, once there, never does.
Val changed(Val before, Val after) {
  const Val differs = not_equal(before, after);
  return is_float(before.dtype()) ? differs & equal(before, before) : differs;
}

Partial merge(const Goal& goal, const Partial& earlier, const Partial& later) {
  const Val value = earlier.value.apply(ir::math_of(goal.combine), later.value);
  if (!goal.tracks_winner) return {value, {}};
  return {value, select(changed(earlier.value, value) | (earlier.winner < 0), later.winner,
                        earlier.winner)};
}

Partial load(const Goal& goal, const Outlet& at, const kernel::View& view, const Point& point) {
  return {at.value.load(view, point), goal.tracks_winner ? at.winner.load(view, point) : Val()};
}

void store(const Outlet& at, const kernel::View& view, const Point& point, const Partial& partial) {
  at.value.store(view, point, partial.value);
  if (partial.winner.present()) at.winner.store(view, point, partial.winner);
}

/// One vector of a goal's results for a segment.
struct Result {
  const Sink* sink;
  Point point;
  Partial partial;
};

void commit(const Frame& frame, const Segment& segment, std::span<const Result> results) {
  const auto write = [&](bool merges) {
    for (const auto& [sink, point, partial] : results) {
      const Goal& goal = frame.goals[sink->goal];
      Outlet at = frame.outlets[sink->goal];
      if (segment.row.present()) at.value = at.value.item(segment.row - frame.block.base_row);
      if (partial.winner.present()) at.winner = at.winner.item(segment.row - frame.block.base_row);
      store(at, sink->to, point,
            merges ? merge(goal, load(goal, at, sink->to, point), partial) : partial);
    }
    return Vals{};
  };
  frame.builder().branch(
      segment.is_first, [&] { return write(false); }, [&] { return write(true); });
}

void for_each_segment(const Frame& frame, const Stage& stage,
                      const std::function<void(const Segment&)>& body) {
  if (frame.goals[stage.sinks[0].goal].kind == GoalKind::Rows)
    return frame.block.for_each_segment(body);
  kernel::Builder& b = frame.builder();
  body({{}, b.index(0), frame.block.count, b.constant({}, {DType::Bool})});
}

Val identity(const Frame& frame, const Sink& sink, int lanes) {
  const DType dtype = frame.program.type(sink.from.value).dtype;
  return frame.builder().constant(ir::identity_of(frame.goals[sink.goal].combine, dtype),
                                  {dtype, lanes});
}

/// The accumulators of one strip, before the segment's first edge.
std::vector<Result> start(const Frame& frame, const Stage& stage, const Segment& segment,
                          std::span<const Point> strip) {
  kernel::Builder& b = frame.builder();
  std::vector<Result> results;
  for (const Point& point : strip) {
    for (const Sink& sink : stage.sinks) {
      Partial partial{identity(frame, sink, point.lanes), {}};
      if (frame.goals[sink.goal].tracks_winner) {
        // The first edge wins unless another beats the identity.
        const Val first = select(segment.begin < segment.end, frame.block.id(segment.begin), -1);
        partial.winner = b.splat(b.cast(first, frame.outlets[sink.goal].winner.dtype), point.lanes);
      }
      results.push_back({&sink, point, partial});
    }
  }
  return results;
}

Vals registers_of(std::span<const Result> results) {
  Vals registers;
  for (const Result& result : results) {
    registers.push_back(result.partial.value);
    if (result.partial.winner.present()) registers.push_back(result.partial.winner);
  }
  return registers;
}

void assign(std::span<Result> results, const Vals& registers) {
  auto next = registers.begin();
  for (Result& result : results) {
    result.partial.value = *next++;
    if (result.partial.winner.present()) result.partial.winner = *next++;
  }
}

void add_edge(const Frame& frame, Evaluator& evaluator, Val slot, Result& result) {
  auto& [value, winner] = result.partial;
  const Val before = value;
  value = evaluator.accumulate(frame.goals[result.sink->goal].combine, before, result.sink->from);
  if (!winner.present()) return;
  winner = select(changed(before, value),
                  frame.builder().cast(frame.block.id(slot), winner.dtype()), winner);
}

}  // namespace

void emit_accumulate(Frame& frame, const Stage& stage) {
  kernel::Builder& b = frame.builder();
  int registers = 0;
  for (const Sink& sink : stage.sinks) registers += frame.goals[sink.goal].tracks_winner ? 2 : 1;
  const Strips strips = strips_for(frame.machine, stage, registers);
  std::set<ir::Value> fetched;
  for_each_segment(frame, stage, [&](const Segment& segment) {
    for_each_strip(b, strips, [&](std::span<const Point> strip) {
      std::vector<Result> results = start(frame, stage, segment, strip);
      const auto edge = [&](Val slot, const Vals& carried) {
        assign(results, carried);
        ItemCursor cursor(frame, stage.space, slot, segment.row);
        for (std::size_t i = 0; i < strip.size(); ++i) {
          cursor.at(strip[i], [&](Evaluator& evaluator) {
            for (Result& result :
                 std::span(results).subspan(i * stage.sinks.size(), stage.sinks.size())) {
              add_edge(frame, evaluator, slot, result);
            }
          });
        }
        cursor.prefetch(fetched);
        return registers_of(results);
      };
      assign(results, b.loop(segment.begin, segment.end, 1, registers_of(results), edge));
      commit(frame, segment, results);
    });
  });
  frame.fetched.merge(fetched);
}

void emit_accumulate_along(const Frame& frame, const Stage& stage) {
  kernel::Builder& b = frame.builder();
  const int lanes = frame.machine.lanes;
  for_each_segment(frame, stage, [&](const Segment& segment) {
    std::vector<Result> results;
    for (const Sink& sink : stage.sinks) {
      for (std::int64_t feature = 0; feature < frame.destination(sink).size; ++feature) {
        results.push_back({&sink, {{Val()}, {feature}}, {identity(frame, sink, lanes), {}}});
      }
    }
    // The last carried value counts down the edges that remain from each lane on.
    const auto edges = [&](Val slot, Vals sums) {
      const Val valid = sums.back() > 0;
      sums.back() = sums.back() - lanes;
      for (std::size_t i = 0; i < results.size(); ++i) {
        const Sink& sink = *results[i].sink;
        const Place from = frame.place_of(sink.from.value).item(slot);
        const Val terms =
            b.load(from.address({b.index(0), results[i].point.shifts[0]}), sums[i].type());
        sums[i] = sums[i].apply(ir::math_of(frame.goals[sink.goal].combine),
                                select(valid, terms, identity(frame, sink, lanes)));
      }
      return sums;
    };
    Vals sums = registers_of(results);
    sums.push_back(b.cast(segment.end - segment.begin, DType::I32) -
                   b.lane_ids({DType::I32, lanes}));
    sums = b.loop(segment.begin, segment.end, lanes, sums, edges);

    Vals scalars;
    for (const Sink& sink : stage.sinks) {
      const auto first = sums.begin() + std::ssize(scalars);
      const Vals combined = combine_lanes(frame.goals[sink.goal].combine,
                                          {first, first + frame.destination(sink).size});
      scalars.insert(scalars.end(), combined.begin(), combined.end());
    }
    assign(results, scalars);
    commit(frame, segment, results);
  });
}

void emit_merge(const Machine& machine, const Goal& goal, const Outlet& from, const Outlet& into) {
  const kernel::Space space{from.value.size};
  const kernel::View all{0, {1}};
  for_each_strip(machine.builder, {space, {0}, machine.lanes, 1},
                 [&](std::span<const Point> strip) {
                   for (const Point& point : strip) {
                     const Partial earlier = load(goal, into, all, point);
                     store(into, all, point, merge(goal, earlier, load(goal, from, all, point)));
                   }
                 });
}

}  // namespace tiga::cpu
