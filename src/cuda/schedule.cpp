#include "cuda/schedule.h"

#include <algorithm>

#include "cuda/emit.h"
#include "cuda/ports.h"
#include "cuda/sizes.h"
#include "kernel/outlets.h"

namespace tiga::cuda {
namespace {

using ir::Value;

/// Scalars, 3-vectors and four heads: what one thread loads at once.
constexpr std::int64_t kNarrow = 4;
/// In a block of teams that are warps. A block stays resident until the slowest of them is done.
constexpr int kWarpsPerBlock = 4;
/// From this many elements an item, the elements of a block may not be counted in 32 bits.
constexpr std::int64_t kVeryWide = std::int64_t{1} << 17;

DType index_type_for(const ir::Program& program, bool has_scans) {
  const bool is_wide =
      has_scans ||
      std::ranges::any_of(
          program.sets().relations,
          [](const ir::Relation& graph) { return graph.index_type == DType::I64; }) ||
      std::ranges::any_of(program.nodes(),
                          [](const ir::Node& node) { return node.type.size() >= kVeryWide; });
  return is_wide ? DType::I64 : DType::I32;
}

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
      : program_(program),
        step_(step),
        goals_(find_goals(program, step, kNarrow)),
        edge_layout_(program, goals_.edges.stages, goals_.edges.goals, false),
        node_layout_(program, goals_.nodes.stages, goals_.nodes.goals, false),
        footprint_(measure()),
        sizes_(choose_sizes(step, goals_, footprint_, target)),
        needs_{.threads = std::max(sizes_.team, kWarpsPerBlock * kWarp),
               .team = sizes_.team,
               .span = sizes_.span,
               .whole_rows = goals_.has_scans,
               .in_shared = sizes_.in_shared},
        b_(index_type_for(program, goals_.has_scans)),
        ports_(b_, program, step),
        seat_(divide(b_.to_index(b_.intrinsic("thread_index", {}, {DType::I32})), sizes_.team)),
        team_{seat_.second, sizes_.team, b_.constant(Scalar::integer(-1), {DType::I32})},
        team_id_((b_.to_index(b_.intrinsic("block_index", {}, {DType::I32})) *
                  needs_.teams_per_block()) +
                 seat_.first),
        scratch_(find_scratch(), b_.constant(Scalar::integer(1), kIndex), kVectorBytes),
        stored_(scratch_.take(footprint_.stored_bytes(sizes_))),
        machine_{target,
                 static_cast<int>(kVectorBytes /
                                  std::max<std::int64_t>(size_of(widest_type(program, step)), 4)),
                 team_id_, ports_.argument(Argument::Status), scratch_},
        reads_(ports_.reads()) {}

  Schedule run() && {
    b_.repeat(
        {ports_.argument(Argument::FirstWork) + team_id_},
        [&](const Vals& work) { return work[0] < ports_.argument(Argument::EndWork); },
        [&](const Vals& work) {
          emit_work(work[0]);
          return Vals{work[0] + ports_.argument(Argument::Teams)};
        });
    needs_.scratch = scratch_.used();
    return {std::move(b_).finish(), std::move(needs_)};
  }

 private:
  [[nodiscard]] DType id_type() const { return program_.sets().relation(step_.map).index_type; }
  [[nodiscard]] std::int64_t row_list_bytes() const {
    return goals_.edges.stages.needs_rows ? size_of(id_type()) : 0;
  }

  [[nodiscard]] Footprint measure() const {
    Footprint footprint{.edge = goals_.has_scans ? 0 : edge_layout_.bytes() + row_list_bytes(),
                        .node = node_layout_.bytes()};
    const auto add = [&](Value value, Value like) {
      if (!std::ranges::binary_search(step_.writes, value))
        footprint.row += program_.type(like).bytes();
    };
    for (std::size_t i = 0; i < goals_.edges.goals.size(); ++i) {
      const Goal& goal = goals_.edges.goals[i];
      const Yield& yield = goals_.edges.yields[i];
      if (goal.kind == GoalKind::Rows) add(yield.value, goal.source);
      if (goal.tracks_winner) add(yield.winner, yield.winner);
    }
    return footprint;
  }

  Val find_scratch() {
    const Val bytes = ports_.argument(Argument::TeamBytes);
    const auto share_of = [&](Val memory, Val team) {
      return b_.offset(memory, b_.cast(team, DType::I64) * bytes, 1);
    };
    return sizes_.in_shared ? share_of(b_.intrinsic("shared_memory", {}, kPointer), seat_.first)
                            : share_of(ports_.argument(Argument::Scratch), team_id_);
  }

  void emit_work(Val work) {
    if (step_.domain == ir::kUniform)
      return emit_nodes({.first = b_.index(0), .count = b_.index(1), .base_row = b_.index(0)},
                        reads_);
    const bool traverses = step_.kind == plan::StepKind::Traversal;
    const Val span = ports_.argument(Argument::Span);
    const Val first_row = traverses ? ports_.work_field(work, WorkField::FirstRow) : work * span;
    const Val rows = traverses ? ports_.work_field(work, WorkField::EndRow) - first_row
                               : min(ports_.argument(Argument::Items) - first_row, span);
    b_.loop(b_.index(0), rows, sizes_.tile, [&](Val done) {
      const Items tile{.first = first_row + done,
                       .count = min(rows - done, sizes_.tile),
                       .base_row = first_row + done};
      std::map<Value, Place> known = reads_;
      if (!traverses) return emit_nodes(tile, known);
      emit_rows(work, tile, known);
      b_.when(ports_.work_field(work, WorkField::Piece) < 0, [&] { emit_nodes(tile, known); });
    });
  }

  /// Adds the places of the rows' results to `known`.
  void emit_rows(Val work, const Items& tile, std::map<Value, Place>& known) {
    const Part& part = goals_.edges;
    const auto array_of = [&](Value value) { return ports_.array_of(value); };
    const std::vector<Outlet> outlets =
        row_outlets(program_, part, {array_of, scratch_, tile.first, sizes_.tile}, known);
    const PieceRecords records(ports_.argument(Argument::Pieces), part.goals, outlets,
                               kVectorBytes);
    needs_.piece_record = records.bytes();
    for_each_block(work, tile, [&](const Items& block) {
      emit_edges(block, records.at(ports_.work_field(work, WorkField::Piece)));
    });

    const Val first = ports_.work_field(work, WorkField::FirstPiece);
    const Val end = ports_.work_field(work, WorkField::EndPiece);
    if (needs_.whole_rows || records.bytes() == 0) return;
    b_.when(first < end, [&] {
      b_.note("merge the pieces of a long row");
      const Frame frame{{program_, tile}, machine_, team_};
      for (std::size_t i = 0; i < outlets.size(); ++i) {
        if (part.goals[i].kind != GoalKind::Rows) continue;
        emit_merge(frame, part.goals[i], outlets[i], first, end,
                   [&](Val piece) { return records.at(piece)[i]; });
      }
      team_.sync();
    });
  }

  void for_each_block(Val work, const Items& tile, const std::function<void(const Items&)>& body) {
    const Topology graph = ports_.topology();
    const Val end_row = tile.first + tile.count;
    Val begin = ports_.work_field(work, WorkField::FirstEdge);
    Val end = ports_.work_field(work, WorkField::EndEdge);
    if (sizes_.tile <= sizes_.span) {
      begin = max(graph.row_start(tile.first), begin);
      end = min(graph.row_start(end_row), end);
    }
    if (needs_.whole_rows || sizes_.block >= kLongestWork * sizes_.span) {
      return body({begin, end - begin, graph, tile.first, end_row, b_.index(-1), tile.first});
    }
    const auto one_block = [&](Val done, const Vals& row) {
      const Val first = begin + done;
      const Val count = min(end - first, sizes_.block);
      const Val stop = first + count;
      const auto search = [&] { return Vals{row_at(graph, stop - 1, row[0], end_row) + 1}; };
      const Val next = b_.branch(stop < end, search, [&] { return Vals{end_row}; })[0];
      const Val continues = (done > 0) & (graph.row_start(row[0]) < first);
      body({first, count, graph, row[0], next, select(continues, row[0], -1), tile.first});
      return Vals{select(graph.row_start(next) > stop, next - 1, next)};
    };
    // There is always a block, so that rows with no edges get their results.
    b_.loop(b_.index(0), max(end - begin, 1), sizes_.block, {tile.first}, one_block);
  }

  void emit_edges(Items block, std::vector<Outlet> outlets) {
    Val room = b_.index(sizes_.block + kRoomUnit);
    Val memory = stored_;
    if (needs_.whole_rows) {
      needs_.edge_scratch = edge_layout_.bytes() + row_list_bytes();
      room = ports_.argument(Argument::Capacity);
      memory =
          b_.offset(ports_.argument(Argument::EdgeScratch), team_id_ * room, needs_.edge_scratch);
    }
    if (goals_.edges.stages.needs_rows) {
      block.rows = b_.offset(memory, room, edge_layout_.bytes());
      list_rows(block);
    }
    emit_part(goals_.edges, block, std::min(sizes_.block, sizes_.span), reads_,
              edge_layout_.places(memory, room), std::move(outlets));
  }

  void list_rows(const Items& block) {
    b_.note("find the row of each edge");
    b_.loop(team_.rank, block.count, team_.size, [&](Val slot) {
      const Val row =
          row_at(block.topology.value(), block.first + slot, block.first_row, block.end_row);
      b_.store(b_.offset(block.rows, slot, size_of(id_type())), b_.cast(row, id_type()));
    });
    team_.sync();
  }

  void emit_nodes(const Items& tile, const std::map<Value, Place>& known) {
    const std::int64_t usual =
        step_.domain == ir::kUniform
            ? 1
            : std::min(sizes_.tile, step_.kind == plan::StepKind::Map ? sizes_.span
                                                                      : sizes_.span / kUsualDegree);
    emit_part(goals_.nodes, tile, usual, known,
              node_layout_.places(stored_, b_.index(sizes_.tile + kRoomUnit)),
              std::vector<Outlet>(goals_.nodes.goals.size()));
  }

  /// `outlets` has those of the goals that end rows already.
  void emit_part(const Part& part, const Items& block, std::int64_t usual_items,
                 std::map<Value, Place> given, std::map<Value, Place> stored,
                 std::vector<Outlet> outlets) {
    for (std::size_t i = 0; i < outlets.size(); ++i) {
      if (!part.goals[i].ends_rows())
        outlets[i].value = place_for(part.goals[i], part.yields[i].value, block);
    }
    std::vector<std::int64_t> copies(outlets.size(), 1);
    emit_stages({{program_, block, std::move(given), std::move(stored), part.goals, outlets},
                 machine_,
                 team_,
                 usual_items,
                 copies},
                part.stages);
    for (std::size_t i = 0; i < outlets.size(); ++i) {
      const Goal& goal = part.goals[i];
      if (!goal.ends_rows() && goal.kind != GoalKind::Write)
        needs_.copies[part.yields[i].value] = copies[i];
    }
  }

  [[nodiscard]] Place place_for(const Goal& goal, Value value, const Items& block) {
    const ir::Type& type = program_.type(value);
    const Val array = ports_.array_of(value);
    if (goal.kind != GoalKind::Write) return Place::rows(array, Indexing::Slot, type);
    if (value == goal.source) return Place::rows(array, Indexing::Id, type);
    const Val origin =
        ports_.work_field(ports_.argument(Argument::FirstWork), WorkField::FirstEdge);
    return Place::rows(b_.offset(array, block.first - origin, type.bytes()), Indexing::Slot, type);
  }

  const ir::Program& program_;
  const plan::Step& step_;
  StepGoals goals_;
  Layout edge_layout_, node_layout_;
  Footprint footprint_;
  Sizes sizes_;
  Needs needs_;
  Builder b_;
  Ports ports_;
  /// Which of its block's teams this thread is in, and its rank there.
  std::pair<Val, Val> seat_;
  Team team_;
  Val team_id_;
  Arena scratch_;
  /// The part of the scratch for the values that stages store.
  Val stored_;
  Machine machine_;
  std::map<Value, Place> reads_;
};

}  // namespace

Schedule schedule(const plan::Plan& plan, const plan::Step& step, const Target& target) {
  return Scheduler(plan.program, step, target).run();
}

}  // namespace tiga::cuda
