#include "cpu/schedule.h"

#include "cpu/emit.h"
#include "cpu/ports.h"
#include "cpu/rows.h"
#include "cpu/sizes.h"
#include "kernel/outlets.h"

namespace tiga::cpu {
namespace {

using ir::Value;
/// 3-vectors go across items even where a vector has only four lanes.
constexpr int kAlwaysNarrow = 3;

ir::Cost cost_of(const ir::Program& program, const plan::Step& step) {
  ir::Cost cost = 0;
  for (const Value value : step.computes) {
    const ir::Node& node = program[value];
    const bool moves = node.op == ir::Op::Gather || node.op == ir::Op::Reduce;
    cost += work_of(program, value) + (moves ? static_cast<ir::Cost>(node.type.size()) : 0);
  }
  for (const Value value : step.writes) cost += static_cast<ir::Cost>(program.type(value).size());
  return cost;
}

class Scheduler {
 public:
  Scheduler(const ir::Program& program, const plan::Step& step, const Target& target)
      : program_(program),
        step_(step),
        lanes_(target.lanes(widest_type(program, step))),
        goals_(find_goals(program, step, std::max(lanes_ / 2, kAlwaysNarrow))),
        sizes_(choose_sizes(program, step, goals_)),
        ports_(b_, program, step, needs_),
        scratch_(ports_.work(offsetof(Work, scratch), kPointer), b_.index(1), kAlignment),
        machine_{b_, target, lanes_, ports_.work(offsetof(Work, status), kPointer), scratch_},
        reads_(ports_.reads()) {
    needs_.cost = cost_of(program, step);
    if (!goals_.has_scans)
      needs_.capacity = (sizes_.block == kUnbounded ? 0 : sizes_.block) + kCapacityUnit;
  }

  Schedule run() && {
    if (step_.domain == ir::kUniform) {
      emit_nodes({.first = b_.index(0), .count = b_.index(1)}, 1, reads_);
    } else {
      emit_tiles();
    }
    needs_.scratch = scratch_.used();
    return {std::move(b_).finish(), std::move(needs_)};
  }

 private:
  void emit_tiles() {
    const Val end_row = ports_.work(offsetof(Work, end_row));
    b_.loop(ports_.work(offsetof(Work, first_row)), end_row, sizes_.tile, [&](Val first) {
      const Items tile{.first = first, .count = min(end_row - first, sizes_.tile)};
      std::map<Value, Place> known = reads_;
      if (step_.kind == plan::StepKind::Traversal) emit_rows(tile, known);
      b_.when(ports_.work(offsetof(Work, piece)) < 0,
              [&] { emit_nodes(tile, sizes_.tile + kCapacityUnit, known); });
    });
  }

  /// Adds the places of the rows' results to `known`.
  void emit_rows(const Items& tile, std::map<Value, Place>& known) {
    const Part& part = goals_.edges;
    const auto array_of = [&](Value value) { return ports_.array_of(value); };
    const std::vector<Outlet> outlets =
        row_outlets(program_, part, {array_of, scratch_, tile.first, sizes_.tile}, known);
    const PieceRecords records(ports_.argument(offsetof(Arguments, pieces), kPointer), part.goals,
                               outlets, kAlignment);
    needs_.piece_record = records.bytes();
    for_each_block(tile, [&](const Items& block) {
      emit_edges(block, records.at(ports_.work(offsetof(Work, piece))));
    });

    b_.note("merge the pieces of a long row");
    b_.loop(ports_.work(offsetof(Work, first_piece)), ports_.work(offsetof(Work, end_piece)), 1,
            [&](Val piece) {
              const std::vector<Outlet> from = records.at(piece);
              for (std::size_t i = 0; i < outlets.size(); ++i) {
                if (part.goals[i].kind == GoalKind::Rows)
                  emit_merge(machine_, part.goals[i], from[i], outlets[i]);
              }
            });
  }

  void for_each_block(const Items& tile, const std::function<void(const Items&)>& body) {
    const Topology rows = ports_.topology();
    const Val end_row = tile.first + tile.count;
    const Val begin = max(rows.row_start(tile.first), ports_.work(offsetof(Work, first_edge)));
    const Val end = min(rows.row_start(end_row), ports_.work(offsetof(Work, end_edge)));
    if (sizes_.block == kUnbounded) {
      return body({begin, end - begin, rows, tile.first, end_row, b_.index(-1), tile.first});
    }
    const auto one_block = [&](Val first, const Vals& row) {
      const Val stop = min(first + sizes_.block, end);
      const auto search = [&] {
        return b_.repeat(
            row, [&](const Vals& r) { return rows.row_start(r[0]) < stop; },
            [](const Vals& r) { return Vals{r[0] + 1}; });
      };
      const Val next = b_.branch(stop < end, search, [&] { return Vals{end_row}; })[0];
      const Val continues = (first > begin) & (rows.row_start(row[0]) < first);
      body({first, stop - first, rows, row[0], next, select(continues, row[0], -1), tile.first});
      return Vals{select(rows.row_start(next) > stop, next - 1, next)};
    };
    // There is always a block, so that rows with no edges get their results.
    b_.loop(begin, max(end, begin + 1), sizes_.block, {tile.first}, one_block);
  }

  void emit_edges(Items block, std::vector<Outlet> outlets) {
    const Part& part = goals_.edges;
    const Val capacity = needs_.whole_rows() ? ports_.argument(offsetof(Arguments, capacity))
                                             : b_.index(needs_.capacity);
    Arena arena(ports_.work(offsetof(Work, edge_scratch), kPointer), capacity,
                kAlignment / kCapacityUnit);
    if (part.stages.needs_rows) {
      block.rows = arena.take(size_of(block.topology.value().index_type));
      list_rows(block, lanes_);
    }
    emit_part(part, block, reads_, place_stored(program_, part.stages, arena, capacity),
              std::move(outlets));
    needs_.edge_scratch = arena.used();
  }

  void emit_nodes(const Items& tile, std::int64_t capacity, const std::map<Value, Place>& known) {
    const Part& part = goals_.nodes;
    Arena arena(scratch_.take(0), b_.index(capacity),
                capacity == 1 ? kAlignment : kAlignment / kCapacityUnit);
    std::map<Value, Place> stored = place_stored(program_, part.stages, arena, b_.index(capacity));
    scratch_.take(arena.used() * capacity);
    emit_part(part, tile, known, std::move(stored), std::vector<Outlet>(part.goals.size()));
  }

  /// `outlets` has those of the goals that end rows already.
  void emit_part(const Part& part, const Items& block, std::map<Value, Place> given,
                 std::map<Value, Place> stored, std::vector<Outlet> outlets) {
    for (std::size_t i = 0; i < outlets.size(); ++i) {
      if (!part.goals[i].ends_rows())
        outlets[i] = ports_.item_outlet(part.goals[i], part.yields[i], block.first);
    }
    Frame frame{{program_, block, std::move(given), std::move(stored), part.goals, outlets},
                machine_};
    emit_stages(frame, part.stages);
  }

  const ir::Program& program_;
  const plan::Step& step_;
  int lanes_;
  StepGoals goals_;
  Sizes sizes_;
  kernel::Builder b_;
  Needs needs_;
  Ports ports_;
  Arena scratch_;
  Machine machine_;
  std::map<Value, Place> reads_;
};

}  // namespace

Schedule schedule(const plan::Plan& plan, const plan::Step& step, const Target& target) {
  return Scheduler(plan.program, step, target).run();
}

}  // namespace tiga::cpu
