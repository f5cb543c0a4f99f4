#include "cpu/schedule.h"

#include "cpu/emit.h"
#include "cpu/scalar_loop.h"
#include "cpu/step_emitter.h"
#include "kernel/outlets.h"

namespace tiga::cpu {
namespace {

using ir::Value;

class Scheduler {
 public:
  Scheduler(const ir::Program& program, const plan::Step& step, const Target& target,
            std::set<Value> ordered)
      : e_(program, step, target, EdgeOrder::ByRow), b_(e_.b), ports_(e_.ports) {
    e_.machine.ordered = std::move(ordered);
  }

  Schedule run() && {
    if (e_.step.domain == ir::kUniform) {
      e_.emit_nodes({.first = b_.index(0), .count = b_.index(1)}, e_.reads);
    } else {
      e_.for_each_tile([&](const Items& tile) { emit_tile(tile); });
    }
    return std::move(e_).finish();
  }

 private:
  void emit_tile(const Items& tile) {
    std::map<Value, Place> known = e_.reads;
    if (e_.step.kind == plan::StepKind::Traversal) emit_rows(tile, known);
    b_.when(ports_.work(offsetof(Work, piece)) < 0, [&] { e_.emit_nodes(tile, known); });
  }

  /// Adds the places of the rows' results to `known`.
  void emit_rows(const Items& tile, std::map<Value, Place>& known) {
    const Part& part = e_.goals.edges;
    const auto array_of = [&](Value value) { return ports_.array_of(value); };
    const std::vector<Outlet> outlets =
        row_outlets(e_.program, part, {array_of, e_.scratch, tile.first, e_.sizes.tile}, known);
    const PieceRecords records(ports_.argument(offsetof(Arguments, pieces), kPointer), part.goals,
                               outlets, kAlignment);
    e_.needs.piece_record = records.bytes();
    emit_blocks(tile, records.at(ports_.work(offsetof(Work, piece))));

    b_.note("merge the pieces of a long row");
    b_.loop(ports_.work(offsetof(Work, first_piece)), ports_.work(offsetof(Work, end_piece)), 1,
            [&](Val piece) {
              const std::vector<Outlet> from = records.at(piece);
              for (std::size_t i = 0; i < outlets.size(); ++i) {
                if (part.goals[i].kind == GoalKind::Rows)
                  emit_merge(e_.machine, part.goals[i], from[i], outlets[i]);
              }
            });
  }

  void emit_blocks(const Items& tile, const std::vector<Outlet>& outlets) {
    const Items all = edges_of(tile);
    const auto in_stages = [&] {
      for_each_block(all, [&](const Items& block) { e_.emit_edges(block, outlets); });
      return Vals{};
    };
    const std::optional<Part> part = as_scalar_loop(e_.program, e_.step, e_.goals.edges);
    if (!part) return static_cast<void>(in_stages());

    const auto in_one_loop = [&] {
      Items near = all;  // the loads of so short a loop overlap unaided, wherever they fall
      near.topology.value().is_local = b_.constant(ir::Scalar::integer(1), {DType::Bool});
      e_.emit_part(*part, near, e_.reads, {}, outlets);
      return Vals{};
    };
    const Val is_short =
        all.count <= tile.count * longest_scalar_row(e_.machine.target, e_.goals.edges);
    b_.branch(all.topology.value().is_regular & is_short, in_one_loop, in_stages);
  }

  [[nodiscard]] Items edges_of(const Items& tile) {
    const Topology rows = ports_.topology();
    const Val end_row = tile.first + tile.count;
    const Val begin = max(rows.row_start(tile.first), ports_.work(offsetof(Work, first_edge)));
    const Val end = min(rows.row_start(end_row), ports_.work(offsetof(Work, end_edge)));
    return {begin, end - begin, rows, tile.first, end_row, {}, tile.first};
  }

  void for_each_block(const Items& all, const std::function<void(const Items&)>& body) {
    if (e_.sizes.block == kUnbounded) return body(all);
    const Topology& rows = all.topology.value();
    const Val begin = all.first;
    const Val end = begin + all.count;
    const auto one_block = [&](Val first, const Vals& row) {
      const Val stop = min(first + e_.sizes.block, end);
      const auto search = [&] {
        return b_.repeat(
            row, [&](const Vals& r) { return rows.row_start(r[0]) < stop; },
            [](const Vals& r) { return Vals{r[0] + 1}; });
      };
      const Val next = b_.branch(stop < end, search, [&] { return Vals{all.end_row}; })[0];
      const Val continues = (first > begin) & (rows.row_start(row[0]) < first);
      body({first, stop - first, rows, row[0], next, select(continues, row[0], -1), all.base_row});
      return Vals{select(rows.row_start(next) > stop, next - 1, next)};
    };
    // There is always a block, so that rows with no edges get their results.
    b_.loop(begin, max(end, begin + 1), e_.sizes.block, {all.first_row}, one_block);
  }

  StepEmitter e_;
  kernel::Builder& b_;
  const Ports& ports_;
};

}  // namespace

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

Schedule schedule(const plan::Plan& plan, const plan::Step& step, const Target& target,
                  std::set<Value> ordered) {
  return Scheduler(plan.program, step, target, std::move(ordered)).run();
}

}  // namespace tiga::cpu
