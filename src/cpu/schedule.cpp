#include "cpu/schedule.h"

#include <algorithm>
#include <limits>

#include "cpu/abi.h"
#include "cpu/emit.h"
#include "cpu/goals.h"
#include "support/arithmetic.h"

namespace tiga::cpu {
namespace {

using ir::Value;
using kernel::kIndex;
using kernel::kPointer;

/// What a block, or a tile, may touch: half of a 32 KB first-level cache.
constexpr std::int64_t kBlockBytes = 16384;
/// A little over a chunk of work, which then needs no search for the rows of its blocks.
constexpr std::int64_t kLongestBlock = 2304;
/// More than any work holds.
constexpr std::int64_t kUnbounded = std::int64_t{1} << 40;

std::int64_t items_for(std::int64_t item_bytes, const Part& part) {
  const auto is_tiled = [](const Stage& stage) {
    return stage.kind == StageKind::Product || stage.kind == StageKind::Gram;
  };
  const std::int64_t unit =
      std::ranges::any_of(part.stages.stages, is_tiled) ? kTileUnit : kCapacityUnit;
  const std::int64_t fitting =
      std::min(kBlockBytes / std::max<std::int64_t>(item_bytes, 1), kLongestBlock);
  return std::max(fitting / unit * unit, unit);
}

class Scheduler {
 public:
  Scheduler(const ir::Program& program, const plan::Step& step, const Target& target)
      : program_(program),
        step_(step),
        goals_(find_goals(program, step, target)),
        arguments_(b_.parameter(kPointer)),
        work_(b_.parameter(kPointer)),
        scratch_(field(work_, offsetof(Work, scratch), kPointer), b_.index(1), kAlignment),
        machine_{b_, target, goals_.lanes, field(work_, offsetof(Work, status), kPointer),
                 scratch_} {}

  Schedule run() && {
    choose_sizes();
    for (std::size_t slot = 0; slot < step_.reads.size(); ++slot) {
      given_[step_.reads[slot]] = read_place(slot);
    }
    const Val end_row = field(work_, offsetof(Work, end_row));
    b_.loop(field(work_, offsetof(Work, first_row)), end_row, tile_rows_, [&](Val first) {
      const Block tile{.first = first, .count = min(end_row - first, tile_rows_)};
      if (step_.kind == plan::StepKind::Traversal) emit_rows(tile);
      b_.when(!is_piece(), [&] { emit_nodes(tile); });
    });
    needs_.scratch = scratch_.used();
    return {std::move(b_).finish(), std::move(needs_)};
  }

 private:
  Val field(Val record, std::size_t offset, kernel::Type type = kIndex) {
    return b_.read(b_.offset(record, static_cast<std::int64_t>(offset)), type);
  }
  Val slot_field(std::size_t slot, std::size_t offset, kernel::Type type) {
    return field(field(arguments_, offsetof(Arguments, slots), kPointer),
                 (slot * sizeof(Slot)) + offset, type);
  }
  Val is_piece() { return field(work_, offsetof(Work, piece)) >= 0; }

  [[nodiscard]] std::int64_t stored_bytes(const Part& part) const {
    std::int64_t bytes = 0;
    for (const Value value : part.stages.stored) bytes += program_.type(value).bytes();
    return bytes;
  }

  void choose_sizes() {
    std::int64_t edge_bytes = stored_bytes(goals_.edges);
    std::int64_t row_bytes = stored_bytes(goals_.nodes);
    const Stages& stages = goals_.edges.stages;
    const auto is_wide = [](const Stage& stage) { return !stage.space.empty(); };
    const bool rereads = std::ranges::count_if(stages.stages, is_wide) > 1;
    for (const Value value : step_.computes) {
      const ir::Node& node = program_[value];
      const bool moves = node.op == ir::Op::Gather || node.op == ir::Op::Reduce;
      needs_.cost +=
          work_of(program_, value) + (moves ? static_cast<ir::Cost>(node.type.size()) : 0);
      if (node.op == ir::Op::Reduce || node.op == ir::Op::ScanFinal) row_bytes += node.type.bytes();
      if (node.op == ir::Op::Gather && node.attrs.map != step_.map && rereads) {
        edge_bytes += node.type.bytes();
      }
    }
    for (const Value value : step_.writes)
      needs_.cost += static_cast<ir::Cost>(program_.type(value).size());

    const bool streams = edge_bytes == 0 && !stages.needs_rows;
    block_edges_ = streams || goals_.has_scans ? kUnbounded : items_for(edge_bytes, goals_.edges);
    needs_.capacity = goals_.has_scans ? 0 : items_for(edge_bytes, goals_.edges) + kCapacityUnit;
    tile_rows_ = items_for(row_bytes, goals_.nodes);
    if (goals_.nodes.goals.empty() && std::ranges::all_of(goals_.edges.goals, [](const Goal& goal) {
          return !goal.tracks_winner;
        })) {
      tile_rows_ = kUnbounded;  // every result goes straight to its array
    }
  }

  Place read_place(std::size_t slot) {
    const ir::Node& node = program_[step_.reads[slot]];
    Place place =
        Place::rows(slot_field(slot, offsetof(Slot, data), kPointer),
                    node.type.domain == ir::kUniform ? Indexing::Fixed : Indexing::Id, node.type);
    place.read_only = true;
    if (node.op == ir::Op::Input && program_.sets().relation_of(node.type.domain)) {
      place.item_stride = slot_field(slot, offsetof(Slot, stride), kIndex);
    }
    return place;
  }

  /// The array that the step writes `value` to, or absent.
  Val array_of(Value value) {
    const auto found = std::ranges::find(step_.writes, value);
    if (found == step_.writes.end()) return {};
    return slot_field(step_.reads.size() + (found - step_.writes.begin()), offsetof(Slot, data),
                      kPointer);
  }

  /// Where the tile's rows leave one of their results: in its array, if it has one.
  Place row_place(Value value, const ir::Type& type, const Block& tile) {
    const Val array = array_of(value);
    const Place place = Place::rows(array.present() ? b_.offset(array, tile.first, type.bytes())
                                                    : scratch_.take(tile_rows_ * type.bytes()),
                                    Indexing::Slot, type);
    if (value) given_[value] = place;
    return place;
  }

  Outlet outlet_for(const Goal& goal, const Yield& yield, const Block& block, const Block& tile) {
    ir::Type type = program_.type(goal.source);
    Outlet outlet;
    switch (goal.kind) {
      case GoalKind::Write:
        outlet.value = Place::rows(array_of(yield.value), Indexing::Id, type);
        if (yield.value != goal.source) {  // scattered: the array holds a round's edges, in order
          outlet.value = outlet.value.item(block.first -
                                           field(arguments_, offsetof(Arguments, first_spilled)));
          outlet.value.indexing = Indexing::Slot;
        }
        break;
      case GoalKind::Total:
      case GoalKind::Gram:
      case GoalKind::Table:
        type = program_.type(yield.value);
        needs_.totals[yield.value] = needs_.totals_record;
        outlet.value = Place::rows(
            b_.offset(field(work_, offsetof(Work, totals), kPointer), needs_.totals_record),
            Indexing::Fixed, type);
        needs_.totals_record += round_up(type.bytes(), kAlignment);
        break;
      case GoalKind::Rows:
        outlet.value = row_place(yield.value, type, tile);
        if (goal.tracks_winner)
          outlet.winner = row_place(yield.winner, program_.type(yield.winner), tile);
        break;
      case GoalKind::States:
        for (const auto& [k, value] : yield.states) {
          outlet.states[k] = row_place(value, program_.type(value), tile);
        }
        break;
    }
    return outlet;
  }

  /// The outlets of the rows' reductions, moved to the record of one piece.
  std::vector<Outlet> in_record(std::vector<Outlet> outlets, Val piece, Val condition) {
    std::vector<Place*> places;
    for (std::size_t i = 0; i < outlets.size(); ++i) {
      if (goals_.edges.goals[i].kind != GoalKind::Rows) continue;
      places.push_back(&outlets[i].value);
      if (goals_.edges.goals[i].tracks_winner) places.push_back(&outlets[i].winner);
    }
    const auto bytes = [](const Place* place) {
      return round_up(place->size * size_of(place->dtype), kAlignment);
    };
    needs_.piece_record = 0;
    for (const Place* place : places) needs_.piece_record += bytes(place);
    Val next = b_.offset(field(arguments_, offsetof(Arguments, pieces), kPointer), piece,
                         needs_.piece_record);
    for (Place* place : places) {
      place->base = select(condition, next, place->base);
      next = b_.offset(next, bytes(place));
    }
    return outlets;
  }

  Topology topology() {
    return {step_.map,
            program_.sets().relation(step_.map).index_type,
            field(arguments_, offsetof(Arguments, offsets), kPointer),
            field(arguments_, offsetof(Arguments, neighbours), kPointer),
            field(arguments_, offsetof(Arguments, edge_ids), kPointer),
            not_equal(field(arguments_, offsetof(Arguments, has_ids)), 0),
            not_equal(field(arguments_, offsetof(Arguments, is_local)), 0)};
  }

  void for_each_block(const Block& tile, const std::function<void(const Block&)>& body) {
    const Topology rows = topology();
    const Val end_row = tile.first + tile.count;
    const Val begin = max(rows.row_start(tile.first), field(work_, offsetof(Work, first_edge)));
    const Val end = min(rows.row_start(end_row), field(work_, offsetof(Work, end_edge)));
    if (block_edges_ == kUnbounded) {
      return body({begin, end - begin, rows, tile.first, end_row, b_.index(-1), tile.first});
    }
    // There is always a block, so that rows with no edges get their results.
    b_.loop(
        begin, max(end, begin + 1), block_edges_, {tile.first}, [&](Val first, const Vals& row) {
          const Val stop = min(first + block_edges_, end);
          const auto begins_here = [&](const Vals& r) { return rows.row_start(r[0]) < stop; };
          const auto search = [&] {
            return b_.repeat(row, begins_here, [](const Vals& r) { return Vals{r[0] + 1}; });
          };
          const Val next = b_.branch(stop < end, search, [&] { return Vals{end_row}; })[0];
          const Val continues = (first > begin) & (rows.row_start(row[0]) < first);
          body(
              {first, stop - first, rows, row[0], next, select(continues, row[0], -1), tile.first});
          return Vals{select(rows.row_start(next) > stop, next - 1, next)};
        });
  }

  void emit_rows(const Block& tile) {
    const Part& part = goals_.edges;
    const std::map<Value, Place> reads = given_;
    std::vector<Outlet> outlets(part.goals.size());
    for (std::size_t i = 0; i < outlets.size(); ++i) {
      if (part.goals[i].ends_rows())
        outlets[i] = outlet_for(part.goals[i], part.yields[i], tile, tile);
    }
    const Val capacity = needs_.whole_rows() ? field(arguments_, offsetof(Arguments, capacity))
                                             : b_.index(needs_.capacity);
    Arena arena(field(work_, offsetof(Work, edge_scratch), kPointer), capacity,
                kAlignment / kCapacityUnit);
    for_each_block(tile, [&](Block block) {
      std::vector<Outlet> to = in_record(outlets, field(work_, offsetof(Work, piece)), is_piece());
      for (std::size_t i = 0; i < to.size(); ++i) {
        if (!part.goals[i].ends_rows())
          to[i] = outlet_for(part.goals[i], part.yields[i], block, tile);
      }
      if (part.stages.needs_rows) {
        block.rows = arena.take(size_of(block.topology.value().index_type));
        block.list_rows(machine_.lanes);
      }
      Frame frame{
          machine_,   program_, block, reads, place_stored(program_, part.stages, arena, capacity),
          part.goals, to};
      emit_stages(frame, part.stages);
    });
    needs_.edge_scratch = arena.used();
    emit_pieces(outlets);
  }

  void emit_pieces(const std::vector<Outlet>& outlets) {
    b_.note("merge the pieces of a long row");
    b_.loop(field(work_, offsetof(Work, first_piece)), field(work_, offsetof(Work, end_piece)), 1,
            [&](Val piece) {
              const std::vector<Outlet> from =
                  in_record(outlets, piece, b_.constant(ir::Scalar::integer(1), {DType::Bool}));
              for (std::size_t i = 0; i < outlets.size(); ++i) {
                const Goal& goal = goals_.edges.goals[i];
                if (goal.kind == GoalKind::Rows) emit_merge(machine_, goal, from[i], outlets[i]);
              }
            });
  }

  void emit_nodes(const Block& tile) {
    const Part& part = goals_.nodes;
    if (part.goals.empty()) return;
    std::vector<Outlet> outlets;
    for (std::size_t i = 0; i < part.goals.size(); ++i) {
      outlets.push_back(outlet_for(part.goals[i], part.yields[i], tile, tile));
    }
    const std::int64_t capacity = tile_rows_ + kCapacityUnit;
    Arena arena(scratch_.take(0), b_.index(capacity), kAlignment / kCapacityUnit);
    Frame frame{machine_,
                program_,
                tile,
                given_,
                place_stored(program_, part.stages, arena, b_.index(capacity)),
                part.goals,
                outlets};
    scratch_.take(arena.used() * capacity);
    emit_stages(frame, part.stages);
  }

  const ir::Program& program_;
  const plan::Step& step_;
  StepGoals goals_;
  kernel::Builder b_;
  Val arguments_, work_;
  Arena scratch_;
  Machine machine_;
  Needs needs_;
  std::int64_t tile_rows_ = 0, block_edges_ = 0;
  std::map<Value, Place> given_;
};

}  // namespace

Schedule schedule(const plan::Plan& plan, const plan::Step& step, const Target& target) {
  Schedule result = Scheduler(plan.program, step, target).run();
  kernel::verify(result.kernel);
  return result;
}

}  // namespace tiga::cpu
