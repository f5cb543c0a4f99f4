// Reductions along features. A group of lanes shares each result, and shuffles combine their parts.
#include <bit>

#include "cuda/emit.h"
#include "support/arithmetic.h"

namespace tiga::cuda {
namespace {

/// Lanes that read 16 bytes each, side by side, fetch one whole cache line.
constexpr int kLineLanes = 8;

std::vector<std::size_t> axes_of(const Stage& stage, bool folded) {
  std::vector<std::size_t> axes = all_axes(stage.space);
  std::erase_if(axes,
                [&](std::size_t axis) { return (stage.sinks[0].to.strides[axis] == 0) != folded; });
  return axes;
}

class FoldEmitter {
 public:
  FoldEmitter(const Frame& frame, const Stage& stage)
      : frame_(frame),
        stage_(stage),
        kept_(stage.space, axes_of(stage, false), frame.machine.lanes),
        folded_(stage.space, axes_of(stage, true), frame.machine.lanes),
        lanes_(std::max(kept_.lanes(), folded_.lanes())),
        group_(choose_group()),
        terms_(ceil_div(folded_.count(), group_)) {}

  void emit() const {
    const std::int64_t positions = kept_.count() * group_;
    const int inner = unroll_of(stage_, lanes_, terms_);
    const int outer =
        unroll_of(stage_, lanes_, ceil_div(frame_.usual_items * positions, frame_.team.size)) /
        inner;
    frame_.team.share(frame_.block.count, positions, std::max(outer, 1),
                      [&](const Turn& turn) -> Finish {
                        const auto [position, member] = divide(turn.position, group_);
                        const Point result = kept_.at(position);
                        const Vals sums = add_terms(turn.item, result, member, inner);
                        return [this, turn, result, sums, is_first = equal(member, 0)] {
                          finish(turn.item, result, sums, turn.is_valid & is_first);
                        };
                      });
  }

 private:
  [[nodiscard]] int choose_group() const {
    const bool is_horizontal = stage_.sinks[0].to.strides.back() == 0;
    const int wanted = std::max(threads_for(frame_.team, frame_.usual_items * kept_.count(), kWarp),
                                is_horizontal ? kLineLanes : 1);
    const auto useful =
        std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(folded_.count(), kWarp));
    return std::min({wanted, static_cast<int>(useful), frame_.team.size});
  }

  [[nodiscard]] ir::Combine combine_of(const Sink& sink) const {
    return frame_.program[sink.stored].attrs.combine;
  }

  /// One lane's part of each sink's result.
  [[nodiscard]] Vals add_terms(Val slot, const Point& result, Val member, int unroll) const {
    Builder& b = frame_.builder();
    Vals start;
    for (const Sink& sink : stage_.sinks) {
      const DType dtype = frame_.destination(sink).dtype;
      start.push_back(b.constant(ir::identity_of(combine_of(sink), dtype), {dtype, lanes_}));
    }
    return walk(b.index(0), b.index(terms_), 1, unroll, start, [&](Val term, Vals sums) {
      const Val index = (term * group_) + member;
      const bool is_ragged = folded_.count() % group_ != 0;
      const Point point = result + folded_.at(is_ragged ? min(index, folded_.count() - 1) : index);
      ThreadLanes lanes(frame_, point, slot);
      Evaluator evaluator(frame_, stage_.space, lanes);
      for (std::size_t i = 0; i < sums.size(); ++i) {
        const Val next =
            evaluator.accumulate(combine_of(stage_.sinks[i]), sums[i], stage_.sinks[i].from);
        sums[i] = is_ragged ? select(index < folded_.count(), next, sums[i]) : next;
      }
      return sums;
    });
  }

  void finish(Val slot, const Point& result, Vals sums, Val stores) const {
    Builder& b = frame_.builder();
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const Math math = ir::math_of(combine_of(stage_.sinks[i]));
      Val sum = folded_.lanes() > 1 ? b.extract(sums[i], 0) : sums[i];
      for (int lane = 1; lane < folded_.lanes(); ++lane)
        sum = sum.apply(math, b.extract(sums[i], lane));
      sums[i] = frame_.team.combine(math, sum, group_);
    }
    b.when(stores, [&] {
      for (std::size_t i = 0; i < sums.size(); ++i) {
        store(frame_.destination(stage_.sinks[i]).item(slot), stage_.sinks[i].to, result, sums[i]);
      }
    });
  }

  const Frame& frame_;
  const Stage& stage_;
  Positions kept_, folded_;
  int lanes_;
  int group_;
  /// For each lane of a group.
  std::int64_t terms_;
};

}  // namespace

void emit_fold(const Frame& frame, const Stage& stage) { FoldEmitter(frame, stage).emit(); }

}  // namespace tiga::cuda
