// Reductions over rows, and totals. A row gets a lane for each vector of its width, which walks its
// edges with the result in registers. Where that would leave lanes idle, several share the edges.
#include <algorithm>

#include "cuda/emit.h"
#include "kernel/partial.h"
#include "support/arithmetic.h"

namespace tiga::cuda {
namespace {

constexpr int kMostWays = 4;
/// More partial sums for each team would take longer to add up than they save.
constexpr int kMostCopies = 16;
constexpr int kPiecesUnrolled = 8;

/// Every `ways`-th edge of a segment, from number `way` on.
std::vector<Result> reduce(const Frame& frame, const Stage& stage, const Segment& segment,
                           const Point& point, Val way, int ways) {
  std::vector<Result> results = start_results(frame, stage, segment, {&point, 1});
  const auto edge = [&](Val slot, const Vals& carried) {
    assign(results, carried);
    ThreadLanes lanes(frame, point, slot, segment.row);
    Evaluator evaluator(frame, stage.space, lanes);
    for (Result& result : results) add_edge(frame, evaluator, slot, result);
    return registers_of(results);
  };
  const int unroll = unroll_of(stage, point.lanes, kUsualDegree / ways);
  assign(results,
         walk(segment.begin + way, segment.end, ways, unroll, registers_of(results), edge));
  return results;
}

void emit_rows(const Frame& frame, const Stage& stage, const Positions& positions) {
  const Items& block = frame.block;
  const Topology& graph = block.topology.value();
  const bool has_winner = std::ranges::any_of(
      stage.sinks, [&](const Sink& sink) { return frame.goals[sink.goal].tracks_winner; });
  const std::int64_t lanes = ceil_div(frame.usual_items, kUsualDegree) * positions.count();
  const int ways = threads_for(frame.team, lanes, has_winner ? 1 : kMostWays);

  frame.team.share(block.end_row - block.first_row, positions.count() * ways, 1,
                   [&](const Turn& turn) -> Finish {
                     const auto [position, way] = divide(turn.position, ways);
                     const Val row = block.first_row + turn.item;
                     const Val begin = max(graph.row_start(row) - block.first, 0);
                     const Val end = min(graph.row_start(row + 1) - block.first, block.count);
                     const Segment segment{row, begin, select(turn.is_valid, end, begin),
                                           not_equal(row, block.continued_row)};
                     std::vector<Result> results =
                         reduce(frame, stage, segment, positions.at(position), way, ways);
                     for (auto& [sink, point, partial] : results) {
                       partial.value = frame.team.combine(
                           ir::math_of(frame.goals[sink->goal].combine), partial.value, ways);
                     }
                     frame.builder().when(turn.is_valid & equal(way, 0),
                                          [&] { commit(frame, segment, results); });
                     return [] {};
                   });
}

/// Each thread adds to a partial sum of its own, so none waits for another.
void emit_totals(const Frame& frame, const Stage& stage, const Positions& positions) {
  Builder& b = frame.builder();
  const int copies = threads_for(frame.team, positions.count(), kMostCopies);
  frame.team.share(b.index(copies), positions.count(), 1, [&](const Turn& turn) -> Finish {
    b.when(turn.is_valid, [&] {
      Segment segment{{}, b.index(0), frame.block.count, b.constant({}, {DType::Bool})};
      const std::vector<Result> results =
          reduce(frame, stage, segment, positions.at(turn.position), turn.item, copies);
      for (const Sink& sink : stage.sinks) {
        segment.row = frame.block.base_row + frame.partial_sum(sink.goal, copies, turn.item);
      }
      commit(frame, segment, results);
    });
    return [] {};
  });
}

}  // namespace

void emit_accumulate(const Frame& frame, const Stage& stage) {
  const bool ends_rows = frame.goals[stage.sinks[0].goal].ends_rows();
  (ends_rows ? emit_rows : emit_totals)(frame, stage, Positions(stage.space, frame.machine.lanes));
}

void emit_merge(const Frame& frame, const Goal& goal, const Outlet& into, Val first, Val end,
                const std::function<Outlet(Val piece)>& record) {
  if (into.value.size == 0) return;
  Builder& b = frame.builder();
  const View all{0, {1}};
  // One element a thread: this runs seldom, and should cost the kernel few registers.
  const Positions positions({into.value.size}, 1);
  frame.team.share(b.index(1), positions.count(), 1, [&](const Turn& turn) -> Finish {
    b.when(turn.is_valid, [&] {
      const Point point = positions.at(turn.position);
      Result sum{.partial = Partial::load(goal, into, all, point)};
      const auto add = [&](Val piece, const Vals& carried) {
        assign({&sum, 1}, carried);
        sum.partial = merge(goal, sum.partial, Partial::load(goal, record(piece), all, point));
        return registers_of({&sum, 1});
      };
      assign({&sum, 1}, walk(first, end, 1, kPiecesUnrolled, registers_of({&sum, 1}), add));
      sum.partial.store(into, all, point);
    });
    return [] {};
  });
}

}  // namespace tiga::cuda
