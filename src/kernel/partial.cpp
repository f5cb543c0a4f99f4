#include "kernel/partial.h"

namespace tiga::kernel {
namespace {

/// Whether a maximum or minimum moved. A NaN, once there, never does.
Val changed(Val before, Val after) {
  const Val differs = not_equal(before, after);
  return is_float(before.dtype()) ? differs & equal(before, before) : differs;
}

}  // namespace

Partial Partial::load(const Goal& goal, const Outlet& at, const View& view, const Point& point) {
  return {at.value.load(view, point), goal.tracks_winner ? at.winner.load(view, point) : Val()};
}

void Partial::store(const Outlet& at, const View& view, const Point& point) const {
  at.value.store(view, point, value);
  if (winner.present()) at.winner.store(view, point, winner);
}

Partial merge(const Goal& goal, const Partial& earlier, const Partial& later) {
  const Val value = earlier.value.apply(ir::math_of(goal.combine), later.value);
  if (!goal.tracks_winner) return {value, {}};
  return {value, select(changed(earlier.value, value) | (earlier.winner < 0), later.winner,
                        earlier.winner)};
}

Val identity(const Frame& frame, const Sink& sink, int lanes) {
  const DType dtype = frame.program.type(sink.from.value).dtype;
  return frame.builder().constant(ir::identity_of(frame.goals[sink.goal].combine, dtype),
                                  {dtype, lanes});
}

std::vector<Result> start_results(const Frame& frame, const Stage& stage, const Segment& segment,
                                  std::span<const Point> points) {
  Builder& b = frame.builder();
  std::vector<Result> results;
  for (const Point& point : points) {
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

void add_edge(const Frame& frame, Evaluator& evaluator, Val slot, Result& result) {
  auto& [value, winner] = result.partial;
  const Val before = value;
  value = evaluator.accumulate(frame.goals[result.sink->goal].combine, before, result.sink->from);
  if (!winner.present()) return;
  winner = select(changed(before, value),
                  frame.builder().cast(frame.block.id(slot), winner.dtype()), winner);
}

void commit(const Frame& frame, const Segment& segment, std::span<const Result> results) {
  const auto write = [&](bool merges) {
    for (const auto& [sink, point, partial] : results) {
      const Goal& goal = frame.goals[sink->goal];
      Outlet at = frame.outlets[sink->goal];
      if (segment.row.present()) at.value = at.value.item(segment.row - frame.block.base_row);
      if (partial.winner.present()) at.winner = at.winner.item(segment.row - frame.block.base_row);
      (merges ? merge(goal, Partial::load(goal, at, sink->to, point), partial) : partial)
          .store(at, sink->to, point);
    }
    return Vals{};
  };
  frame.builder().branch(
      segment.is_first, [&] { return write(false); }, [&] { return write(true); });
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

}  // namespace tiga::kernel
