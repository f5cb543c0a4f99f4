// Reductions along features. A group of lanes shares each result, and shuffles combine their parts.
#include <bit>

#include "cuda/emit.h"
#include "cuda/strands.h"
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

/// Present if other steps may compute the same fold, and must get the same bits.
std::optional<Strands> strands_of(const Frame& frame, const Stage& stage) {
  const auto& sets = frame.program.sets();
  const ir::RelationId graph = sets.relation_of(frame.program.type(stage.sinks[0].stored).domain);
  if (!graph || !sets.relations[graph.index()].is_implicit()) return {};
  const Strands strands(Positions(stage.space, axes_of(stage, true), 1).count());
  return strands.count <= frame.team.size ? std::optional(strands) : std::nullopt;
}

class FoldEmitter {
 public:
  FoldEmitter(const Frame& frame, const Stage& stage)
      : frame_(frame),
        stage_(stage),
        strands_(strands_of(frame, stage)),
        kept_(stage.space, axes_of(stage, false), frame.machine.lanes),
        folded_(stage.space, axes_of(stage, true), folded_lanes()),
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
  [[nodiscard]] int folded_lanes() const {
    const int most = frame_.machine.lanes;
    return strands_ ? static_cast<int>(std::gcd(most, strands_->run(strands_->count))) : most;
  }

  [[nodiscard]] int choose_group() const {
    if (strands_) return strands_->count;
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
    const std::int64_t run = strands_ ? strands_->run(group_) / folded_.lanes() : 1;
    return walk(b.index(0), b.index(terms_), 1, unroll, start, [&](Val term, Vals sums) {
      const auto [round, within] = divide(term, run);
      const Val index = (((round * group_) + member) * run) + within;
      const bool is_ragged = folded_.count() % group_ != 0;
      const Point point = result + folded_.at(is_ragged ? min(index, folded_.count() - 1) : index);
      ThreadLanes lanes(frame_, point, slot);
      Evaluator evaluator(frame_, stage_.space, lanes);
      for (std::size_t i = 0; i < sums.size(); ++i) {
        const Val next = add_term(evaluator, stage_.sinks[i], sums[i]);
        sums[i] = is_ragged ? select(index < folded_.count(), next, sums[i]) : next;
      }
      return sums;
    });
  }

  /// A strand adds a vector's elements in order, and has its one sum in every lane.
  [[nodiscard]] Val add_term(Evaluator& evaluator, const Sink& sink, Val sum) const {
    const auto add = [&] { return evaluator.accumulate(combine_of(sink), sum, sink.from); };
    if (!strands_ || folded_.lanes() == 1) return add();
    Builder& b = frame_.builder();
    for (int lane = 0; lane < lanes_; ++lane) sum = b.splat(b.extract(add(), lane), lanes_);
    return sum;
  }

  void finish(Val slot, const Point& result, Vals sums, Val stores) const {
    Builder& b = frame_.builder();
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const Math math = ir::math_of(combine_of(stage_.sinks[i]));
      Val sum = folded_.lanes() > 1 ? b.extract(sums[i], 0) : sums[i];
      if (strands_) {
        sums[i] = strands_->finish(frame_.team, combine_of(stage_.sinks[i]), sum, group_);
        continue;
      }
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
  std::optional<Strands> strands_;
  Positions kept_, folded_;
  int lanes_;
  int group_;
  /// For each lane of a group.
  std::int64_t terms_;
};

}  // namespace

void emit_fold(const Frame& frame, const Stage& stage) { FoldEmitter(frame, stage).emit(); }

}  // namespace tiga::cuda
