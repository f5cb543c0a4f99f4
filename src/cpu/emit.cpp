#include "cpu/emit.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/feature_lanes.h"
#include "cpu/item_lanes.h"
#include "cpu/lanes.h"

namespace tiga::cpu {
namespace {

/// Instructions in the body of a loop, roughly. Past that, the loop's own cost no longer shows.
constexpr int kStripWork = 288;
/// Left for operands and constants when a strip's accumulators are in registers.
constexpr int kSpareRegisters = 3;

/// Up to this much work an element, finding an edge's id is a noticeable part of a stage.
constexpr int kLightWork = 6;

/// From this much work an element, a stage waits on its own chain of results rather than on the
/// processor's units. Its strip is then written as one long vector, which the code generator splits
/// into interleaved chains: a sum of 64 SiLUs an edge gains 12% on Zen 3.
constexpr int kLongChain = 12;

/// Of four 512-bit chains the code generator runs one after another. Two take 10% less on Zen 4.
int most_interleaved(const Target& target) { return target.vector_bytes > 32 ? 2 : 8; }

/// Covers the slots from `begin` to the block's end. Unless `whole`, its last vector may be ragged.
void emit_across_items(const Frame& frame, const Stage& stage, Val begin, bool whole) {
  kernel::Builder& b = frame.builder();
  const int lanes = frame.machine.lanes;
  b.loop(begin, frame.block.count, lanes, [&](Val slot) {
    ItemLanes items(frame, slot, whole);
    Evaluator evaluator(frame, stage.space, items);
    for (Sink sink : stage.sinks) {
      const Place to = frame.block.item_of(frame.destination(sink), slot);
      const Val count = sink.stored ? Val() : frame.block.count - slot;  // scratch is padded
      for (std::int64_t feature = 0; feature < to.size; ++feature) {
        sink.from.view.base = feature;
        b.store(to.address({b.index(0), feature}), b.splat(evaluator.evaluate(sink), lanes), count);
      }
    }
  });
}

void put(const Frame& frame, const Stage& stage, const Sink& sink, Evaluator& evaluator, Val slot,
         const Point& point) {
  if (stage.kind == StageKind::AcrossFeatures) {
    const Val value = evaluator.evaluate(sink);
    return frame.block.item_of(frame.destination(sink), slot).store(sink.to, point, value);
  }
  const Place row = frame.table_row(frame.destination(sink), ir::size_of(stage.space),
                                    frame.goals[sink.goal].partner, slot);
  row.store(sink.to, point,
            evaluator.accumulate(ir::Combine::Sum, row.load(sink.to, point), sink.from));
}

void emit_across_features(Frame& frame, const Stage& stage) {
  emit_by_item(frame, stage, true, std::bind_front(put, std::cref(frame), std::cref(stage)));
}

/// Emits the folds of one item.
class FeatureFold {
 public:
  FeatureFold(const Frame& frame, const Stage& stage, Val slot, std::set<ir::Value>& fetched)
      : frame_(frame), stage_(stage), slot_(slot), fetched_(fetched) {
    for (const std::size_t axis : all_axes(stage.space)) {
      (stage.sinks[0].to.strides[axis] == 0 ? folded_ : kept_).push_back(axis);
    }
    term_lanes_ = frame.machine.ordered.contains(stage.sinks[0].stored) ? 1 : frame.machine.lanes;
  }

  void emit() const {
    const int unroll = unroll_of(frame_.machine, stage_, static_cast<int>(stage_.sinks.size()));
    const Strips strips{stage_.space, kept_, frame_.machine.lanes, std::min(unroll, kLaneGroup)};
    for_each_strip(frame_.builder(), strips, [&](std::span<const Point> results) {
      const int inner = std::max(unroll / static_cast<int>(results.size()), 2);
      store(results,
            fold_strips(frame_.builder(), {stage_.space, folded_, term_lanes_, inner},
                        start(results), [&](std::span<const Point> terms, const Vals& sums) {
                          return add(results, terms, sums);
                        }));
    });
  }

 private:
  /// Whether the lanes run along a folded axis, and so must be combined at the end.
  [[nodiscard]] bool is_horizontal() const {
    return term_lanes_ > 1 && folded_.back() + 1 == stage_.space.size();
  }
  [[nodiscard]] ir::Combine combine_of(const Sink& sink) const {
    return frame_.program[sink.stored].attrs.combine;
  }

  [[nodiscard]] ir::Scalar identity(const Sink& sink) const {
    const DType dtype = frame_.program.type(sink.stored).dtype;
    // Adding -0.0 changes nothing at all, so the code generator drops it.
    if (combine_of(sink) == ir::Combine::Sum) return ir::Scalar::real(-0.0).to(dtype);
    return ir::identity_of(combine_of(sink), dtype);
  }

  /// One accumulator for each sink and result, in that order.
  [[nodiscard]] Vals start(std::span<const Point> results) const {
    const auto widest = std::min<std::uint64_t>(std::bit_ceil<std::uint64_t>(stage_.space.back()),
                                                frame_.machine.lanes);
    Vals sums;
    for (const Sink& sink : stage_.sinks) {
      for (const Point& result : results) {
        const int lanes = is_horizontal() ? static_cast<int>(widest) : result.lanes;
        sums.push_back(
            frame_.builder().constant(identity(sink), {frame_.destination(sink).dtype, lanes}));
      }
    }
    return sums;
  }

  [[nodiscard]] Vals add(std::span<const Point> results, std::span<const Point> terms,
                         Vals sums) const {
    ItemCursor cursor(frame_, stage_.space, slot_);
    for (std::size_t r = 0; r < results.size(); ++r) {
      for (const Point& term : terms) {
        const Point point = results[r] + term;
        cursor.at(point, [&](Evaluator& evaluator) {
          for (std::size_t s = 0; s < stage_.sinks.size(); ++s) {
            Val& sum = sums[(s * results.size()) + r];
            sum = add(evaluator, stage_.sinks[s], point, sum);
          }
        });
      }
    }
    cursor.prefetch(fetched_);
    return sums;
  }

  [[nodiscard]] Val add(Evaluator& evaluator, const Sink& sink, const Point& point, Val sum) const {
    if (point.lanes == sum.lanes()) return evaluator.accumulate(combine_of(sink), sum, sink.from);
    const Val ragged = frame_.builder().splat(evaluator.evaluate(sink.from), point.lanes);
    return sum.apply(ir::math_of(combine_of(sink)), widen(ragged, sum.lanes(), identity(sink)));
  }

  void store(std::span<const Point> results, const Vals& sums) const {
    auto next = sums.begin();
    for (const Sink& sink : stage_.sinks) {
      Vals values(next, next + std::ssize(results));
      next += std::ssize(results);
      if (is_horizontal()) values = combine_lanes(combine_of(sink), values);
      const Place to = frame_.destination(sink).item(slot_);
      for (std::size_t r = 0; r < results.size(); ++r) to.store(sink.to, results[r], values[r]);
    }
  }

  const Frame& frame_;
  const Stage& stage_;
  Val slot_;
  std::set<ir::Value>& fetched_;
  std::vector<std::size_t> kept_, folded_;
  int term_lanes_;
};

void emit_fold_features(Frame& frame, const Stage& stage) {
  kernel::Builder& b = frame.builder();
  for (const bool ordered : {false, true}) {
    Stage part = stage;
    std::erase_if(part.sinks, [&](const Sink& sink) {
      return frame.machine.ordered.contains(sink.stored) != ordered;
    });
    if (part.sinks.empty()) continue;
    std::set<ir::Value> fetched;
    b.loop(b.index(0), frame.block.count, 1,
           [&](Val slot) { FeatureFold(frame, part, slot, fetched).emit(); });
    frame.fetched.merge(fetched);
  }
}

void emit_copy_scalars(const Frame& frame, const Sink& sink) {
  kernel::Builder& b = frame.builder();
  const Items& block = frame.block;
  const Place& from = frame.place_of(sink.from.value);
  const Place& to = frame.destination(sink);
  const auto copy = [&](int lanes) {
    b.loop(b.index(0), block.count, lanes, [&](Val slot) {
      const Val values = b.load(from.item(slot).base, {from.dtype, lanes});
      b.store(block.item_of(to, slot).base, values, lanes == 1 ? Val() : block.count - slot);
    });
    return Vals{};
  };
  if (to.indexing != Indexing::Id) {
    copy(frame.machine.lanes);
    return;
  }
  b.branch(
      block.topology.value().fields_by_id, [&] { return copy(1); },
      [&] { return copy(frame.machine.lanes); });
}

void emit_stage(Frame& frame, const Stage& stage) {
  switch (stage.kind) {
    case StageKind::AcrossItems:
      return emit_across_items(frame, stage, frame.builder().index(0), false);
    case StageKind::Product: return emit_product(frame, stage.sinks[0].stored);
    case StageKind::Gram: return emit_gram(frame, stage.sinks[0].goal);
    case StageKind::AddToTable:
    case StageKind::AcrossFeatures: return emit_across_features(frame, stage);
    case StageKind::FoldFeatures: return emit_fold_features(frame, stage);
    case StageKind::CopyScalars:
      for (const Sink& sink : stage.sinks) emit_copy_scalars(frame, sink);
      return;
    case StageKind::Accumulate:
      return (frame.has_rows ? emit_accumulate : emit_update)(frame, stage);
    case StageKind::AccumulateAlong:
      return (frame.has_rows ? emit_accumulate_along : emit_update_along)(frame, stage);
    case StageKind::Scan: return emit_scan(frame, stage.sinks[0].from.value);
  }
}

/// One kernel serves graphs with and without stored edge ids, and edge fields of any row stride.
/// Where asking on every edge would show, the stage has a second copy for the plain case.
void emit_stage_twice(Frame& frame, const Stage& stage) {
  kernel::Builder& b = frame.builder();
  Frame plain = frame;
  Topology& in_order = plain.block.topology.value();
  in_order.has_ids = in_order.fields_by_id = b.constant({}, {DType::Bool});
  Val is_plain = !frame.block.topology.value().has_ids;
  for (auto& [value, place] : plain.given) {
    const Val dense = b.index(place.size * size_of(place.dtype));
    is_plain = is_plain & equal(std::exchange(place.item_stride, dense), dense);
  }
  if (stage.kind == StageKind::AcrossItems) {  // the general copy takes the ragged end as well
    plain.block.count = select(is_plain, frame.block.count & -frame.machine.lanes, 0);
    emit_across_items(plain, stage, b.index(0), true);
    return emit_across_items(frame, stage, plain.block.count, false);
  }
  const auto in = [&](Frame& copy) {
    emit_stage(copy, stage);
    return Vals{};
  };
  b.branch(is_plain, [&] { return in(plain); }, [&] { return in(frame); });
}

}  // namespace

void emit_by_item(Frame& frame, const Stage& stage, bool prefetches, const PutSink& put) {
  kernel::Builder& b = frame.builder();
  const Strips strips = strips_for(frame.machine, stage, 1);
  std::set<ir::Value> fetched;
  b.loop(b.index(0), frame.block.count, 1, [&](Val slot) {
    for_each_strip(b, strips, [&](std::span<const Point> strip) {
      ItemCursor cursor(frame, stage.space, slot);
      for (const Point& point : strip) {
        cursor.at(point, [&](Evaluator& evaluator) {
          for (const Sink& sink : stage.sinks) put(sink, evaluator, slot, point);
        });
      }
      if (prefetches) cursor.prefetch(fetched);
    });
  });
  frame.fetched.merge(fetched);
}

Strips strips_for(const Machine& machine, const Stage& stage, int registers) {
  const int unroll = unroll_of(machine, stage, registers);
  const int most = stage.work > kLongChain ? most_interleaved(machine.target) : 1;
  const auto together = static_cast<int>(std::bit_floor<unsigned>(std::min(unroll, most)));
  return {stage.space, all_axes(stage.space), machine.lanes * together, unroll / together};
}

int unroll_of(const Machine& machine, const Stage& stage, int registers) {
  const int fitting = (machine.target.registers - kSpareRegisters) / registers;
  return std::max(std::min(fitting, kStripWork / stage.work), 1);
}

void emit_stages(Frame& frame, const Stages& stages) {
  for (const Stage& stage : stages.stages) {
    frame.builder().note(to_string(stage));
    const bool twice = frame.block.topology && stage.uses_ids && stage.work <= kLightWork;
    (twice ? emit_stage_twice : emit_stage)(frame, stage);
  }
}

}  // namespace tiga::cpu
