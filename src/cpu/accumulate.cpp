// Reductions over rows, and totals, which treat a whole block as one row.
#include <utility>

#include "cpu/emit.h"
#include "cpu/feature_lanes.h"
#include "cpu/lanes.h"
#include "cpu/rows.h"
#include "kernel/partial.h"

namespace tiga::cpu {
namespace {

void for_each_run(const Frame& frame, const Stage& stage,
                  const std::function<void(const Segment&)>& body) {
  if (frame.goals[stage.sinks[0].goal].kind == GoalKind::Rows)
    return for_each_segment(frame.block, body);
  kernel::Builder& b = frame.builder();
  body({{}, b.index(0), frame.block.count, b.constant({}, {DType::Bool})});
}

/// A store to a line that is not in the cache holds up the loads after it. Fetching the results of
/// later rows takes 4% to 20% off a weighted sum of 64 features, the most where rows are short.
void prefetch_later_results(const Frame& frame, const Segment& segment, const Result& result) {
  constexpr std::int64_t kBytesAhead = 2048;
  const Place& rows = frame.outlets[result.sink->goal].value;
  if (!segment.row.present() || rows.size * size_of(rows.dtype) < kCacheLine) return;
  kernel::Builder& b = frame.builder();
  const Val own = rows.item(segment.row - frame.block.base_row)
                      .address(locate(b, result.sink->to, result.point));
  b.prefetch(b.offset(own, kBytesAhead), CacheLevel::Second);
}

/// The node stages would wait for a whole tile's lines at once. Fetching each row's among its edges
/// takes 8% off a maximum of 64 features on Zen 3.
void prefetch_node_results(const std::vector<Place>& results, Val row) {
  kernel::Builder& b = row.builder();
  for (const Place& result : results) {
    b.loop(b.index(0), b.index(result.size * size_of(result.dtype)), kCacheLine, [&](Val byte) {
      b.prefetch(b.offset(result.item(row).base, byte, 1), CacheLevel::Second);
    });
  }
}

/// With more results a row, one row's vectors already share their shuffles.
constexpr std::size_t kMostTogether = 2;

/// Reductions whose terms are in scratch, a lane an edge.
class Along {
 public:
  Along(const Frame& frame, const Stage& stage)
      : frame_(frame), stage_(stage), b_(frame.builder()), lanes_(frame.machine.lanes) {
    for (const Sink& sink : stage.sinks) {
      for (std::int64_t feature = 0; feature < frame.destination(sink).size; ++feature) {
        results_.push_back({&sink, {{Val()}, {feature}}, {identity(frame, sink, lanes_), {}}});
      }
    }
  }

  [[nodiscard]] std::size_t size() const { return results_.size(); }

  void alone(const Segment& segment) const {
    // The last carried value counts down the edges that remain from each lane on.
    Vals sums = registers_of(results_);
    sums.push_back(remaining(segment));
    sums = b_.loop(segment.begin, segment.end, lanes_, sums, [&](Val slot, Vals next) {
      for (std::size_t i = 0; i < size(); ++i) {
        next[i] = next[i].apply(ir::math_of(combine_of(*results_[i].sink)),
                                terms(results_[i], slot, next.back()));
      }
      next.back() = next.back() - lanes_;
      return next;
    });
    Vals scalars;
    for (const Sink& sink : stage_.sinks) {
      const auto first = sums.begin() + std::ssize(scalars);
      const Vals combined =
          combine_lanes(combine_of(sink), {first, first + frame_.destination(sink).size});
      scalars.insert(scalars.end(), combined.begin(), combined.end());
    }
    finish(segment, scalars);
  }

  /// Each segment fits in `span` vectors.
  void together(std::span<const Segment> segments, int span) const {
    std::vector<Vals> scalars(segments.size());
    for (const Result& result : results_) {
      Vals vectors;
      for (const Segment& row : segments) {
        Val sum = terms(result, row.begin, remaining(row));
        for (int lane = lanes_; lane < span * lanes_; lane += lanes_) {
          const Val more = terms(result, min(row.begin + lane, row.end), remaining(row) - lane);
          sum = sum.apply(ir::math_of(combine_of(*result.sink)), more);
        }
        vectors.push_back(sum);
      }
      const Vals combined = combine_lanes(combine_of(*result.sink), vectors);
      for (std::size_t i = 0; i < segments.size(); ++i) scalars[i].push_back(combined[i]);
    }
    for (std::size_t i = 0; i < segments.size(); ++i) finish(segments[i], scalars[i]);
  }

 private:
  [[nodiscard]] ir::Combine combine_of(const Sink& sink) const {
    return frame_.goals[sink.goal].combine;
  }

  [[nodiscard]] Val remaining(const Segment& segment) const {
    return b_.cast(segment.end - segment.begin, DType::I32) - b_.lane_ids({DType::I32, lanes_});
  }

  [[nodiscard]] Val terms(const Result& result, Val slot, Val remaining) const {
    const Val neutral = result.partial.value;
    const Place from = frame_.place_of(result.sink->from.value).item(slot);
    const Val all = b_.load(from.address({b_.index(0), result.point.shifts[0]}), neutral.type());
    return select(remaining > 0, all, neutral);
  }

  void finish(const Segment& segment, const Vals& scalars) const {
    std::vector<Result> results = results_;
    assign(results, scalars);
    commit(frame_, segment, results);
  }

  const Frame& frame_;
  const Stage& stage_;
  kernel::Builder& b_;
  int lanes_;
  std::vector<Result> results_;
};

}  // namespace

void emit_accumulate(Frame& frame, const Stage& stage) {
  kernel::Builder& b = frame.builder();
  int registers = 0;
  for (const Sink& sink : stage.sinks) registers += frame.goals[sink.goal].tracks_winner ? 2 : 1;
  const Strips strips = strips_for(frame.machine, stage, registers);
  std::set<ir::Value> fetched;
  for_each_run(frame, stage, [&](const Segment& segment) {
    if (segment.row.present())
      prefetch_node_results(std::exchange(frame.node_results, {}), segment.row);
    for_each_strip(b, strips, [&](std::span<const Point> strip) {
      std::vector<Result> results = start_results(frame, stage, segment, strip);
      for (const Result& result : results) prefetch_later_results(frame, segment, result);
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
  const Along along(frame, stage);
  const auto alone = [&](const Segment& segment) { along.alone(segment); };
  if (frame.goals[stage.sinks[0].goal].kind != GoalKind::Rows || along.size() > kMostTogether) {
    return for_each_run(frame, stage, alone);
  }
  const auto in_vectors = [&](int span) {
    for_each_segment(
        frame.block, span * frame.machine.lanes,
        [&](std::span<const Segment> segments) { along.together(segments, span); }, alone);
    return Vals{};
  };
  // Once the mean of uneven rows is over 5/8 of a vector, too many overflow one for that to be
  // predicted. Two for every row take a fifth off a weighted sum at a mean of one vector.
  const Val room = (frame.block.end_row - frame.block.first_row) * frame.machine.lanes;
  const Val eighths = select(frame.block.topology.value().is_regular, room.with(8), 5);
  frame.builder().branch(
      frame.block.count * 8 > room * eighths, [&] { return in_vectors(2); },
      [&] { return in_vectors(1); });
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
