#include "cpu/walk.h"

#include <algorithm>

#include "cpu/scalar_loop.h"
#include "cpu/step_emitter.h"
#include "kernel/partial.h"

namespace tiga::cpu {
namespace {

using ir::Value;

class WalkScheduler {
 public:
  WalkScheduler(const ir::Program& program, const plan::Step& step, const Target& target)
      : e_(program, step, target, EdgeOrder::AsGiven), b_(e_.b), known_(e_.reads) {
    const Part& part = e_.goals.edges;
    for (std::size_t i = 0; i < part.goals.size(); ++i) {
      if (part.goals[i].kind != GoalKind::Rows) continue;
      reductions_.push_back({i, e_.needs.partials.size()});
      add_partial(part.yields[i].value, program.type(part.goals[i].source));
      const Value winner = part.yields[i].winner;
      if (part.goals[i].tracks_winner) add_partial(winner, program.type(winner));
    }
    for (std::size_t i = 0; i < types_.size(); ++i) {
      if (const Value value = e_.needs.partials[i].value) known_[value] = place_of(i, b_.index(0));
    }
  }

  Schedule run() && {
    b_.note("clear the results");
    for (const Reduction& reduction : reductions_) clear(reduction);
    walk();
    e_.for_each_tile([&](const Items& tile) {
      b_.note("merge the copies");
      b_.loop(b_.index(1), e_.ports.work(offsetof(Work, end_piece)), 1, [&](Val copy) {
        for (const Reduction& reduction : reductions_) merge_copy(reduction, copy, tile);
      });
      e_.emit_nodes(tile, known_);
    });
    return std::move(e_).finish();
  }

 private:
  /// A goal, and the number of its first array in a copy. A winner's array is the next.
  struct Reduction {
    std::size_t goal, partial;
  };

  void add_partial(Value value, const ir::Type& type) {
    types_.push_back(type);
    e_.needs.partials.push_back({value, type.bytes()});
  }

  [[nodiscard]] Place place_of(std::size_t partial, Val copy) const {
    const Val table = e_.ports.work(offsetof(Work, partials), kPointer);
    const Val entry = b_.offset(table, (copy * std::ssize(types_)) + partial, sizeof(void*));
    return Place::rows(b_.read(entry, kPointer), Indexing::Id, types_[partial]);
  }

  [[nodiscard]] const Goal& goal_of(const Reduction& reduction) const {
    return e_.goals.edges.goals[reduction.goal];
  }

  [[nodiscard]] Outlet outlet_of(const Reduction& reduction, Val copy) const {
    return {place_of(reduction.partial, copy),
            goal_of(reduction).tracks_winner ? place_of(reduction.partial + 1, copy) : Place()};
  }

  /// Consecutive elements of results, across row ends: `count` remain from `element` on.
  struct Run {
    Val element, count;
    int lanes;

    [[nodiscard]] Partial load(const Outlet& at) const {
      const auto from = [&](const Place& place) {
        if (!place.base.present()) return Val();
        return count.builder().load(place.address({element}), {place.dtype, lanes}, count);
      };
      return {from(at.value), from(at.winner)};
    }

    void store(const Outlet& at, const Partial& partial) const {
      count.builder().store(at.value.address({element}), partial.value, count);
      if (!at.winner.base.present()) return;
      count.builder().store(at.winner.address({element}), partial.winner, count);
    }
  };

  void for_each_run(const Outlet& at, Val first_row, Val end_row,
                    const std::function<void(const Run&)>& body) {
    const Val end = end_row * at.value.size;
    b_.loop(first_row * at.value.size, end, e_.lanes,
            [&](Val element) { body({element, end - element, e_.lanes}); });
  }

  void clear(const Reduction& reduction) {
    const Outlet at = outlet_of(reduction, b_.index(0));
    const DType dtype = at.value.dtype;
    Partial start{
        b_.constant(ir::identity_of(goal_of(reduction).combine, dtype), {dtype, e_.lanes})};
    if (at.winner.base.present())
      start.winner = b_.constant(ir::Scalar::integer(-1), {at.winner.dtype, e_.lanes});
    for_each_run(at, e_.ports.work(offsetof(Work, first_cleared)),
                 e_.ports.work(offsetof(Work, end_cleared)),
                 [&](const Run& run) { run.store(at, start); });
  }

  void walk() {
    std::vector<Outlet> outlets(e_.goals.edges.goals.size());
    for (const Reduction& reduction : reductions_) {
      outlets[reduction.goal] = outlet_of(reduction, b_.index(0));
    }
    // Seen from the other side the rows are the neighbours, which stages read at random.
    Topology topology = e_.ports.topology();
    topology.map = topology.map.opposite();
    const Val end = e_.ports.work(offsetof(Work, end_edge));
    const std::optional<Part> scalar = as_scalar_loop(e_.program, e_.step, e_.goals.edges);
    b_.loop(e_.ports.work(offsetof(Work, first_edge)), end, e_.sizes.block, [&](Val first) {
      const Items block{.first = first,
                        .count = min(end - first, e_.sizes.block),
                        .topology = topology,
                        .rows = topology.address(topology.neighbours, first)};
      if (!scalar) return e_.emit_edges(block, outlets);
      e_.emit_part(*scalar, block, e_.reads, {}, outlets);
    });
  }

  void merge_copy(const Reduction& reduction, Val copy, const Items& tile) {
    const Outlet into = outlet_of(reduction, b_.index(0));
    const Outlet from = outlet_of(reduction, copy);
    for_each_run(into, tile.first, tile.first + tile.count, [&](const Run& run) {
      run.store(into, merge(goal_of(reduction), run.load(into), run.load(from)));
    });
  }

  StepEmitter e_;
  kernel::Builder& b_;
  std::map<Value, Place> known_;
  std::vector<Reduction> reductions_;
  /// Of the arrays in a copy.
  std::vector<ir::Type> types_;
};

}  // namespace

Schedule schedule_walk(const plan::Plan& plan, const plan::Step& step, const Target& target) {
  return WalkScheduler(plan.program, step, target).run();
}

}  // namespace tiga::cpu
