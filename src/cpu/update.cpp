// Reductions where the edges come in no order: each updates its row's results in memory.
#include "cpu/emit.h"
#include "cpu/feature_lanes.h"
#include "kernel/partial.h"

namespace tiga::cpu {
namespace {

/// Edges ahead whose rows' results are prefetched, which takes a quarter off a scalar maximum with
/// its winner. A plain sum of scalars only loses by it.
constexpr std::int64_t kResultsAhead = 16;

Outlet row_of(const Frame& frame, const Sink& sink, Val slot) {
  const Val row = frame.block.topology.value().neighbour(frame.block.first + slot);
  Outlet at = frame.outlets[sink.goal];
  at.value = at.value.item(row);
  if (frame.goals[sink.goal].tracks_winner) at.winner = at.winner.item(row);
  return at;
}

void update(const Frame& frame, const Sink& sink, Evaluator& evaluator, Val slot,
            const Point& point) {
  const Goal& goal = frame.goals[sink.goal];
  const Outlet at = row_of(frame, sink, slot);
  Partial partial = Partial::load(goal, at, sink.to, point);
  if (goal.tracks_winner) {
    const Val id = frame.builder().cast(frame.block.id(slot), at.winner.dtype);
    partial = merge(goal, partial, {evaluator.evaluate(sink.from), id});
  } else {
    partial.value = evaluator.accumulate(goal.combine, partial.value, sink.from);
  }
  partial.store(at, sink.to, point);
}

void prefetch_results(const Frame& frame, const Sink& sink, Val slot, const Point& point) {
  if (frame.destination(sink).size == 1 && !frame.goals[sink.goal].tracks_winner) return;
  kernel::Builder& b = frame.builder();
  const Outlet at = row_of(frame, sink, slot + kResultsAhead);
  const Element first = locate(b, sink.to, point);
  for (const Place* place : {&at.value, &at.winner}) {
    if (!place->base.present()) continue;
    const std::int64_t line = kCacheLine / size_of(place->dtype);
    for (std::int64_t i = (line - (first.fixed % line)) % line; i < point.lanes; i += line) {
      b.prefetch(place->address({first.moving, first.fixed + i}));
    }
  }
}

}  // namespace

void emit_update(Frame& frame, const Stage& stage) {
  // Narrow terms lie many to a line, and need no prefetch of their own.
  const bool is_wide = ir::size_of(stage.space) >= frame.machine.lanes;
  emit_by_item(frame, stage, is_wide,
               [&](const Sink& sink, Evaluator& evaluator, Val slot, const Point& point) {
                 update(frame, sink, evaluator, slot, point);
                 prefetch_results(frame, sink, slot, point);
               });
}

void emit_update_along(const Frame& frame, const Stage& stage) {
  kernel::Builder& b = frame.builder();
  b.loop(b.index(0), frame.block.count, 1, [&](Val slot) {
    for (const Sink& sink : stage.sinks) {
      const Place from = frame.place_of(sink.from.value).item(slot);
      const Place to = row_of(frame, sink, slot).value;
      for (std::int64_t feature = 0; feature < to.size; ++feature) {
        const Element element{b.index(0), feature};
        const ir::Math math = ir::math_of(frame.goals[sink.goal].combine);
        to.store(element, 1, 1, to.load(element, 1, 1).apply(math, from.load(element, 1, 1)));
      }
    }
  });
}

}  // namespace tiga::cpu
