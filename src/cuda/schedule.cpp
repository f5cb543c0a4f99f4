#include "cuda/schedule.h"

#include <algorithm>

#include "cuda/emit.h"
#include "cuda/step_emitter.h"
#include "kernel/outlets.h"

namespace tiga::cuda {
namespace {

using ir::Value;

/// The last of the rows [low, high) that starts at or before `position`.
Val row_at(const Topology& graph, Val position, Val low, Val high) {
  const auto halve = [&](const Vals& range) {
    const Val middle = range[0] + ((range[1] - range[0]) >> 1);
    const Val is_before = graph.row_start(middle) <= position;
    return Vals{select(is_before, middle, range[0]), select(is_before, range[1], middle)};
  };
  return position.builder().repeat(
      {low, high}, [](const Vals& range) { return range[1] - range[0] > 1; }, halve)[0];
}

class Scheduler {
 public:
  Scheduler(const ir::Program& program, const plan::Step& step, const Target& target)
      : e_(program, step, target, EdgeScratch::Stages), b_(e_.b) {}

  Schedule run() && {
    return e_.for_each_work([&](Val work) { emit_work(work); });
  }

 private:
  void emit_work(Val work) {
    if (e_.step.domain == ir::kUniform)
      return e_.emit_nodes({.first = b_.index(0), .count = b_.index(1), .base_row = b_.index(0)},
                           e_.reads);
    if (e_.step.kind == plan::StepKind::Map)
      return e_.for_each_tile(work, [&](const Items& tile) { e_.emit_nodes(tile, e_.reads); });
    const Val first = e_.ports.work_field(work, WorkField::FirstRow);
    const Val rows = e_.ports.work_field(work, WorkField::EndRow) - first;
    e_.for_each_tile(first, rows, [&](const Items& tile) {
      std::map<Value, Place> known = e_.reads;
      emit_rows(work, tile, known);
      b_.when(e_.ports.work_field(work, WorkField::Piece) < 0,
              [&] { e_.emit_nodes(tile, known, kUsualDegree); });
    });
  }

  /// Adds the places of the rows' results to `known`.
  void emit_rows(Val work, const Items& tile, std::map<Value, Place>& known) {
    const Part& part = e_.goals.edges;
    const std::vector<Outlet> outlets = e_.outlets_of(tile, known);
    const PieceRecords records(e_.ports.argument(Argument::Pieces), part.goals, outlets,
                               kVectorBytes);
    e_.needs.piece_record = records.bytes();
    for_each_block(work, tile, [&](const Items& block) {
      emit_edges(block, records.at(e_.ports.work_field(work, WorkField::Piece)));
    });

    const Val first = e_.ports.work_field(work, WorkField::FirstPiece);
    const Val end = e_.ports.work_field(work, WorkField::EndPiece);
    if (e_.needs.whole_rows || records.bytes() == 0) return;
    b_.when(first < end, [&] {
      b_.note("merge the pieces of a long row");
      const Frame frame{{e_.program, tile}, e_.machine, e_.team};
      for (std::size_t i = 0; i < outlets.size(); ++i) {
        if (part.goals[i].kind != GoalKind::Rows) continue;
        emit_merge(frame, part.goals[i], outlets[i], first, end,
                   [&](Val piece) { return records.at(piece)[i]; });
      }
      e_.team.sync();
    });
  }

  void for_each_block(Val work, const Items& tile, const std::function<void(const Items&)>& body) {
    const Topology graph = e_.ports.topology();
    const Val end_row = tile.first + tile.count;
    Val begin = e_.ports.work_field(work, WorkField::FirstEdge);
    Val end = e_.ports.work_field(work, WorkField::EndEdge);
    if (e_.sizes.tile <= e_.sizes.span) {
      begin = max(graph.row_start(tile.first), begin);
      end = min(graph.row_start(end_row), end);
    }
    if (e_.needs.whole_rows || e_.sizes.block >= kLongestWork * e_.sizes.span) {
      return body({begin, end - begin, graph, tile.first, end_row, b_.index(-1), tile.first});
    }
    const auto one_block = [&](Val done, const Vals& row) {
      const Val first = begin + done;
      const Val count = min(end - first, e_.sizes.block);
      const Val stop = first + count;
      const auto search = [&] { return Vals{row_at(graph, stop - 1, row[0], end_row) + 1}; };
      const Val next = b_.branch(stop < end, search, [&] { return Vals{end_row}; })[0];
      const Val continues = (done > 0) & (graph.row_start(row[0]) < first);
      body({first, count, graph, row[0], next, select(continues, row[0], -1), tile.first});
      return Vals{select(graph.row_start(next) > stop, next - 1, next)};
    };
    // There is always a block, so that rows with no edges get their results.
    b_.loop(b_.index(0), max(end - begin, 1), e_.sizes.block, {tile.first}, one_block);
  }

  void emit_edges(Items block, std::vector<Outlet> outlets) {
    Val room = b_.index(e_.sizes.block + kRoomUnit);
    Val memory = e_.stored;
    if (e_.needs.whole_rows) {
      e_.needs.edge_scratch = e_.edge_bytes();
      room = e_.ports.argument(Argument::Capacity);
      memory = b_.offset(e_.ports.argument(Argument::EdgeScratch), e_.team_id * room,
                         e_.needs.edge_scratch);
    }
    if (e_.goals.edges.stages.needs_rows) {
      block.rows = b_.offset(memory, room, e_.edge_layout.bytes());
      list_rows(block);
    }
    e_.with_frame(e_.goals.edges, block, std::move(outlets), [&](Frame& frame) {
      frame.stored = e_.edge_layout.places(memory, room);
      frame.usual_items = std::min(e_.sizes.block, e_.sizes.span);
      emit_stages(frame, e_.goals.edges.stages);
    });
  }

  void list_rows(const Items& block) {
    b_.note("find the row of each edge");
    b_.loop(e_.team.rank, block.count, e_.team.size, [&](Val slot) {
      const Val row =
          row_at(block.topology.value(), block.first + slot, block.first_row, block.end_row);
      b_.store(b_.offset(block.rows, slot, size_of(e_.id_type())), b_.cast(row, e_.id_type()));
    });
    e_.team.sync();
  }

  StepEmitter e_;
  Builder& b_;
};

}  // namespace

Schedule schedule(const plan::Plan& plan, const plan::Step& step, const Target& target) {
  return Scheduler(plan.program, step, target).run();
}

}  // namespace tiga::cuda
