#include "cuda/emit.h"

#include <algorithm>
#include <bit>

#include "support/arithmetic.h"

namespace tiga::cuda {
namespace {

/// Four loads a thread, with half of a multiprocessor's warps resident, cover the latency of
/// memory.
constexpr std::int64_t kMostUnrolled = 4;
/// Instructions in one round, roughly. Past that, arithmetic hides the latency, and registers run
/// out.
constexpr std::int64_t kRoundWork = 160;

int power_of_two(std::int64_t wanted, std::int64_t most) {
  return static_cast<int>(
      std::bit_floor<std::uint64_t>(std::max<std::int64_t>(std::min(wanted, most), 1)));
}

/// A stage that stores each element that it computes.
void emit_elementwise(const Frame& frame, const Stage& stage) {
  const Positions positions(stage.space, frame.machine.lanes);
  const int unroll = unroll_of(stage, stage.space.empty() ? frame.machine.lanes : positions.lanes(),
                               ceil_div(frame.usual_items * positions.count(), frame.team.size));
  frame.team.share(frame.block.count, positions.count(), unroll, [&](const Turn& turn) -> Finish {
    const Point point = positions.at(turn.position);
    ThreadLanes lanes(frame, point, turn.item);
    Evaluator evaluator(frame, stage.space, lanes);
    Vals values;
    for (const Sink& sink : stage.sinks) values.push_back(evaluator.evaluate(sink));
    return [&, turn, point, values] {
      frame.builder().when(turn.is_valid, [&] {
        for (std::size_t i = 0; i < values.size(); ++i) {
          const Sink& sink = stage.sinks[i];
          store(frame.block.item_of(frame.destination(sink), turn.item), sink.to, point, values[i]);
        }
      });
    };
  });
}

/// A thread takes all the features of an item.
void emit_across_items(const Frame& frame, const Stage& stage) {
  Stage features{stage.kind, {}, {}, stage.work};
  for (const Sink& sink : stage.sinks) {
    for (std::int64_t i = 0; i < frame.destination(sink).size; ++i) {
      features.sinks.push_back({{sink.from.value, {i, {}}}, {i, {}}, sink.stored});
    }
  }
  emit_elementwise(frame, features);
}

/// Each row of the team's table belongs to one group of threads, which adds to it in order.
void emit_add_to_table(const Frame& frame, const Stage& stage, const Sink& sink) {
  Builder& b = frame.builder();
  const Positions positions(stage.space, frame.machine.lanes);
  const ir::Value index = frame.goals[sink.goal].partner;
  const Place table = frame.destination(sink).item(frame.partial_sum(sink.goal, 1, b.index(0)));
  const std::int64_t row_size = ir::size_of(stage.space);
  const int groups = threads_for(frame.team, positions.count(), frame.team.size);
  frame.team.share(b.index(groups), positions.count(), 1, [&](const Turn& turn) -> Finish {
    const Point point = positions.at(turn.position);
    b.loop(b.index(0), select(turn.is_valid, frame.block.count, 0), 1, [&](Val slot) {
      const Val owner = frame.picked(index, table.size / row_size, slot) & (groups - 1);
      b.when(equal(owner, turn.item), [&] {
        ThreadLanes lanes(frame, point, slot);
        const Place row = frame.table_row(table, row_size, index, slot);
        const Val sum = Evaluator(frame, stage.space, lanes)
                            .accumulate(ir::Combine::Sum, load(row, sink.to, point), sink.from);
        store(row, sink.to, point, sum);
      });
    });
    return [] {};
  });
}

void emit_stage(const Frame& frame, const Stage& stage) {
  switch (stage.kind) {
    case StageKind::AcrossItems: return emit_across_items(frame, stage);
    case StageKind::AcrossFeatures: return emit_elementwise(frame, stage);
    case StageKind::CopyScalars: return emit_elementwise(frame, {stage.kind, {1}, stage.sinks, 1});
    case StageKind::FoldFeatures: return emit_fold(frame, stage);
    case StageKind::Accumulate: return emit_accumulate(frame, stage);
    case StageKind::AccumulateAlong:
      for (const Sink& sink : stage.sinks) {
        emit_accumulate(frame, {stage.kind, {frame.destination(sink).size}, {sink}, 1});
      }
      return;
    case StageKind::Product: return emit_product(frame, stage.sinks[0].stored);
    case StageKind::Gram: return emit_gram(frame, stage.sinks[0].goal);
    case StageKind::AddToTable:
      for (const Sink& sink : stage.sinks) emit_add_to_table(frame, stage, sink);
      return;
    case StageKind::Scan: return emit_scan(frame, stage.sinks[0].from.value);
  }
}

}  // namespace

int unroll_of(const Stage& stage, int lanes, std::int64_t turns) {
  return power_of_two(kRoundWork / (std::int64_t{stage.work} * lanes),
                      std::min(turns, kMostUnrolled));
}

int threads_for(const Team& team, std::int64_t jobs, std::int64_t most) {
  return power_of_two(team.size / jobs, most);
}

void emit_stages(const Frame& frame, const Stages& stages) {
  for (const Stage& stage : stages.stages) {
    if (ir::size_of(stage.space) == 0) continue;
    frame.builder().note(to_string(stage));
    Frame own = frame;
    own.team = frame.team.afresh();
    emit_stage(own, stage);
    frame.team.sync();
  }
}

}  // namespace tiga::cuda
