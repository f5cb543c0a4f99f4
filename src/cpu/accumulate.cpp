// Reductions over rows, and totals, which treat a whole block as one row.
#include "cpu/emit.h"
#include "cpu/feature_lanes.h"
#include "cpu/lanes.h"
#include "cpu/rows.h"
#include "kernel/partial.h"

namespace tiga::cpu {
namespace {

void for_each_segment(const Frame& frame, const Stage& stage,
                      const std::function<void(const Segment&)>& body) {
  if (frame.goals[stage.sinks[0].goal].kind == GoalKind::Rows)
    return cpu::for_each_segment(frame.block, body);
  kernel::Builder& b = frame.builder();
  body({{}, b.index(0), frame.block.count, b.constant({}, {DType::Bool})});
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
      std::vector<Result> results = start_results(frame, stage, segment, strip);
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
  for_each_strip(
      machine.builder, {space, {0}, machine.lanes, 1}, [&](std::span<const Point> strip) {
        for (const Point& point : strip) {
          const Partial earlier = Partial::load(goal, into, all, point);
          merge(goal, earlier, Partial::load(goal, from, all, point)).store(into, all, point);
        }
      });
}

}  // namespace tiga::cpu
