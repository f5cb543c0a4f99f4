#include "cpu/band_stages.h"

#include <algorithm>

#include "kernel/partial.h"
#include "support/error.h"

namespace tiga::cpu {
namespace {

/// Instructions in the body of a loop, roughly. Past that, the loop's own cost no longer shows.
constexpr int kRoundWork = 288;
/// Sinks with up to this much work an element share too little to be worth sharing registers.
constexpr int kLightSinkWork = 3;
/// Terms of a light fold in one round of its loop.
constexpr int kTermsUnrolled = 2;
/// A reduction prefetches this far. With the folds' prefetches, attention trains 8% faster.
constexpr std::int64_t kTurnsAhead = 8;

/// How many results, of `registers` bands of registers each, a loop can carry.
int fitting(const BandFrame& frame, const Stage& stage, int registers) {
  const int vectors = frame.rows.lanes() / frame.machine.lanes;
  const int room = (frame.machine.target.registers - vectors - 2) / (vectors * registers);
  return std::max(std::min(room, kRoundWork / (stage.work * vectors)), 1);
}

void emit_elementwise(const BandFrame& frame, const Stage& stage) {
  Builder& b = frame.builder();
  for_each_strip(b, {stage.space, all_axes(stage.space), 1, 1}, [&](std::span<const Point> strip) {
    b.loop(frame.first_turn, frame.end_turn, 1, [&](Val turn) {
      BandLanes lanes(frame, stage.space, strip[0], turn);
      Evaluator evaluator(frame, stage.space, lanes);
      for (const Sink& sink : stage.sinks) {
        const Val value = evaluator.evaluate(sink);
        if (sink.stored) {
          frame.planes.at(sink.stored)
              .store(locate(b, sink.to, strip[0]), value, turn - frame.first_turn);
        } else {
          lanes.store(frame.destination(sink), sink.to, value);
        }
      }
    });
  });
}

class BandFold {
 public:
  BandFold(const BandFrame& frame, const Stage& stage)
      : frame_(frame), stage_(stage), b_(frame.builder()) {
    for (const std::size_t axis : all_axes(stage.space))
      (stage.sinks[0].to.strides[axis] == 0 ? folded_ : kept_).push_back(axis);
    turns_ = std::min<int>(fitting(frame, stage, static_cast<int>(stage.sinks.size())), kTurnUnit);
    while (kTurnUnit % turns_ != 0) --turns_;
  }

  /// The kept axes are outermost, so that the rows' part of them stays in the nearest cache.
  void emit() const {
    for_each_strip(b_, {stage_.space, kept_, 1, 1}, [&](std::span<const Point> kept) {
      b_.loop(frame_.first_turn, frame_.end_turn, turns_,
              [&](Val turn) { emit_turns(kept[0], turn); });
    });
  }

 private:
  [[nodiscard]] ir::Combine combine_of(const Sink& sink) const {
    return frame_.program[sink.stored].attrs.combine;
  }

  /// Turns past the block's end repeat its last.
  void emit_turns(const Point& kept, Val first) const {
    Vals sums;
    Vals turns;
    for (int i = 0; i < turns_; ++i) {
      turns.push_back(min(first + i, frame_.end_turn - 1));
      for (const Sink& sink : stage_.sinks) {
        const DType dtype = frame_.program.type(sink.stored).dtype;
        sums.push_back(
            b_.constant(ir::identity_of(combine_of(sink), dtype), {dtype, frame_.rows.lanes()}));
      }
    }
    const auto add_terms = [&](std::span<const Point> terms, Vals carried) {
      for (const Point& term : terms) {
        const Point point = kept + term;
        auto sum = carried.begin();
        for (const Val turn : turns) {
          BandLanes lanes(frame_, stage_.space, point, turn);
          if (&term == terms.data()) lanes.fetch_ahead(turns_);
          Evaluator evaluator(frame_, stage_.space, lanes);
          for (const Sink& sink : stage_.sinks) {
            *sum = evaluator.accumulate(combine_of(sink), *sum, sink.from);
            ++sum;
          }
        }
      }
      return carried;
    };
    const int unroll = stage_.work <= kLightSinkWork ? kTermsUnrolled : 1;
    sums = fold_strips(b_, {stage_.space, folded_, 1, unroll}, sums, add_terms);
    auto sum = sums.begin();
    for (int i = 0; i < turns_; ++i) {
      for (const Sink& sink : stage_.sinks)
        frame_.planes.at(sink.stored)
            .store(locate(b_, sink.to, kept), *sum++, first - frame_.first_turn + i);
    }
  }

  const BandFrame& frame_;
  const Stage& stage_;
  Builder& b_;
  std::vector<std::size_t> kept_, folded_;
  int turns_;
};

/// Each block starts from the identity and is then merged, so a long row's sum is added in parts.
class BandReduction {
 public:
  /// Unless `is_full`, a lane that has no edge keeps its result: not even a NaN reaches it.
  BandReduction(const BandFrame& frame, const Stage& stage, bool is_full)
      : frame_(frame), stage_(stage), b_(frame.builder()), is_full_(is_full) {}

  void emit() const {
    int registers = 0;
    for (const Sink& sink : stage_.sinks) registers += goal_of(sink).tracks_winner ? 2 : 1;
    const Strips strips{stage_.space, all_axes(stage_.space), 1,
                        fitting(frame_, stage_, registers)};
    for_each_strip(b_, strips, [&](std::span<const Point> strip) {
      std::vector<Result> results = start(strip);
      const auto add_turn = [&](Val turn, const Vals& carried) {
        assign(results, carried);
        auto result = results.begin();
        for (const Point& point : strip) {
          BandLanes lanes(frame_, stage_.space, point, turn);
          if (&point == strip.data()) lanes.fetch_ahead(kTurnsAhead);
          Evaluator evaluator(frame_, stage_.space, lanes);
          for (const Sink& sink : stage_.sinks) add(evaluator, sink, turn, (result++)->partial);
        }
        return registers_of(results);
      };
      assign(results,
             b_.loop(frame_.first_turn, frame_.end_turn, 1, registers_of(results), add_turn));
      for (const Result& result : results) commit(result);
    });
  }

 private:
  [[nodiscard]] const Goal& goal_of(const Sink& sink) const { return frame_.goals[sink.goal]; }

  [[nodiscard]] std::vector<Result> start(std::span<const Point> strip) const {
    const int lanes = frame_.rows.lanes();
    std::vector<Result> results;
    for (const Point& point : strip) {
      for (const Sink& sink : stage_.sinks) {
        Partial partial{identity(frame_, sink, lanes), {}};
        if (goal_of(sink).tracks_winner)
          partial.winner =
              b_.constant(Scalar::integer(-1), {frame_.outlets[sink.goal].winner.dtype, lanes});
        results.push_back({&sink, point, partial});
      }
    }
    return results;
  }

  void add(Evaluator& evaluator, const Sink& sink, Val turn, Partial& partial) const {
    const Goal& goal = goal_of(sink);
    const Partial next =
        goal.tracks_winner
            ? merge(goal, partial,
                    {evaluator.evaluate(sink.from),
                     b_.cast(frame_.rows.ids(turn), partial.winner.dtype())})
            : Partial{evaluator.accumulate(goal.combine, partial.value, sink.from), {}};
    const auto keep = [&](Val after, Val before) {
      return is_full_ ? after : select(frame_.rows.has_edge(turn), after, before);
    };
    partial.value = keep(next.value, partial.value);
    if (goal.tracks_winner) partial.winner = keep(next.winner, partial.winner);
  }

  void commit(const Result& result) const {
    const std::size_t index = result.sink->goal;
    const Goal& goal = frame_.goals[index];
    const Element feature = locate(b_, result.sink->to, result.point);
    const Partial earlier{frame_.results[index].load(feature),
                          goal.tracks_winner ? frame_.winners[index].load(feature) : Val()};
    const Partial merged = merge(goal, earlier, result.partial);
    frame_.results[index].store(feature, merged.value);
    if (goal.tracks_winner) frame_.winners[index].store(feature, merged.winner);
  }

  const BandFrame& frame_;
  const Stage& stage_;
  Builder& b_;
  bool is_full_;
};

void emit_together(const BandFrame& frame, const Stage& stage) {
  if (stage.kind == StageKind::FoldFeatures) return BandFold(frame, stage).emit();
  invariant(stage.kind == StageKind::Accumulate, "bands have no such stage");
  const auto reduce = [&](bool is_full) {
    BandReduction(frame, stage, is_full).emit();
    return Vals{};
  };
  frame.builder().branch(
      frame.rows.is_full(frame.first_turn, frame.end_turn), [&] { return reduce(true); },
      [&] { return reduce(false); });
}

}  // namespace

void emit_band_stage(const BandFrame& frame, const Stage& stage) {
  frame.builder().note(to_string(stage));
  if (stage.kind == StageKind::AcrossFeatures) return emit_elementwise(frame, stage);
  const int each = stage.work / static_cast<int>(stage.sinks.size());
  if (each > kLightSinkWork || ir::size_of(stage.space) < kTurnUnit)
    return emit_together(frame, stage);
  for (const Sink& sink : stage.sinks)
    emit_together(frame, {stage.kind, stage.space, {sink}, std::max(each, 1)});
}

}  // namespace tiga::cpu
