// All pairs by bands. A row's neighbours are a range, and neither end of it ever falls from one row
// to the next. So the ranges of consecutive rows span one range, which they read together.
#include <algorithm>
#include <bit>

#include "cuda/bands.h"
#include "cuda/step_emitter.h"
#include "cuda/thread_rows.h"
#include "kernel/outlets.h"
#include "support/arithmetic.h"
#include "support/text.h"

namespace tiga::cuda {
namespace {

/// They leave a thread 168 registers. With four blocks, and so 128, attention spills.
constexpr int kResidentBlocks = 3;
/// Of a tile of neighbours: those blocks fit the shared memory of any card since Ampere.
constexpr std::int64_t kTileBytes = std::int64_t{20} << 10;
constexpr std::int64_t kLeastTurns = 4;
/// A row's sums start afresh after so many turns, and are added in memory. That bounds rounding.
constexpr std::int64_t kSegmentTurns = 512;
/// Instructions in a round of the loop over turns, roughly, and the most turns there.
constexpr std::int64_t kTurnRoundWork = 192;
constexpr int kRecordsUnrolled = 4;

/// The outlets of the rows' results in one piece, with a slot for each row from `FirstRow` on.
std::vector<Outlet> piece_outlets(StepEmitter& e, Val piece) {
  const Val memory = e.ports.argument(Argument::Pieces);
  const Part& part = e.goals.edges;
  std::map<ir::Value, Place> unused;
  const RowMemory anywhere{[&](ir::Value) { return memory; }, e.scratch, e.b.index(0), 0};
  const PieceRecords records(memory, part.goals, row_outlets(e.program, part, anywhere, unused),
                             kVectorBytes);
  e.needs.piece_record = records.bytes();
  std::vector<Outlet> outlets = records.at(piece * e.ports.argument(Argument::Items));
  const Val stride = e.b.constant(Scalar::integer(records.bytes()), kIndex);
  for (Outlet& outlet : outlets) outlet.value.item_stride = outlet.winner.item_stride = stride;
  return outlets;
}

class PairsScheduler {
 public:
  PairsScheduler(const ir::Program& program, const plan::Step& step, const Target& target,
                 const Division& division)
      : e_(program, step, target, EdgeScratch::None, Sizes{.team = kBandThreads, .span = 1}),
        b_(e_.b),
        division_(division),
        turns_(std::clamp<std::int64_t>(
            std::bit_floor<std::uint64_t>(
                kTileBytes / std::max<std::int64_t>(division.staged_bytes(program), 1)),
            kLeastTurns, kBandThreads)),
        last_row_(e_.ports.argument(Argument::FirstRow) + e_.ports.argument(Argument::Items) - 1) {
    e_.needs.resident_threads = kResidentBlocks * kBandThreads;
    e_.needs.heads = division.heads;
    e_.needs.band = std::int64_t{kBandThreads} / division.parts * division.rows;
    for (const auto& [value, size] : division.staged) {
      ir::Type slice = program.type(value);
      slice.shape = {size};
      tile_[value] = Place::rows(e_.scratch.take(turns_ * slice.bytes()), Indexing::Slot, slice);
    }
  }

  Schedule run() && {
    return e_.for_each_work([&](Val work) {
      b_.note(cat("all pairs by bands: ", to_string(division_), ", tiles of ", turns_));
      const auto [rest, head] = divide(work, division_.heads);
      const Val pieces = e_.ports.argument(Argument::PieceCount);
      const Val place = rest / pieces;
      const Val piece = rest - (place * pieces);
      // A triangle's longest rows start first, so that the last works to end are short.
      const Val last = divide(e_.ports.argument(Argument::Items) - 1, e_.needs.band).first;
      const Val band = select(equal(e_.ports.argument(Argument::IsGiven), 0), place, last - place);
      const Val origin = e_.ports.argument(Argument::FirstRow);
      const Items rows{.first = origin + (band * e_.needs.band), .base_row = origin};
      e_.with_frame(e_.goals.edges, rows, piece_outlets(e_, piece),
                    [&](const Frame& frame) { emit_piece(frame, head, piece); });
    });
  }

 private:
  struct Range {
    Val begin, end;
  };

  /// What the rows of one thread need in each turn.
  struct Band {
    std::vector<BandRow> rows;
    std::vector<Range> ranges;
    /// Of the first and last rows of the thread's warp.
    Range first, last;
  };

  [[nodiscard]] Range range_of(Val row) const {
    row = min(row, last_row_);
    const Val begin = e_.ports.rule_entry(Argument::Firsts, row);
    return {begin, begin + (e_.ports.rule_entry(Argument::Starts, row + 1) -
                            e_.ports.rule_entry(Argument::Starts, row))};
  }

  /// As `Rule::id_between`.
  [[nodiscard]] Val id_between(Val row, Val neighbour) const {
    const Val is_given = not_equal(e_.ports.argument(Argument::IsGiven), 0);
    const Val given = select(is_given, row, neighbour);
    return e_.ports.rule_entry(Argument::GivenStarts, given) -
           e_.ports.rule_entry(Argument::GivenFirsts, given) + select(is_given, neighbour, row);
  }

  [[nodiscard]] Band band_at(Val first) const {
    const auto first_of = [&](Val thread) {
      return first + (divide(thread, division_.parts).first * division_.rows);
    };
    const Val warp = e_.team.rank & -kWarp;
    Band band{.first = range_of(first_of(warp)), .last = range_of(first_of(warp + kWarp) - 1)};
    // A warp with no rows takes no turns.
    for (Range* range : {&band.first, &band.last})
      range->end = select(first_of(warp) <= last_row_, range->end, 0);
    for (int i = 0; i < division_.rows; ++i) {
      const Val row = first_of(e_.team.rank) + i;
      band.rows.push_back({min(row, last_row_), row <= last_row_});
      band.ranges.push_back(range_of(row));
    }
    return band;
  }

  /// The neighbours of one of the equal pieces, of whole tiles, that a band's are cut into.
  [[nodiscard]] Range piece_of(Val first_row, Val piece) const {
    const auto wide = [&](Val index) { return b_.cast(index, DType::I64); };
    const Val begin = range_of(first_row).begin;
    const Val count = range_of(first_row + (e_.needs.band - 1)).end - begin;
    const Val each = wide((count / e_.ports.argument(Argument::PieceCount)) | (turns_ - 1)) + 1;
    const auto cut = [&](Val at) { return begin + b_.to_index(min(wide(at) * each, wide(count))); };
    return {cut(piece), cut(piece + 1)};
  }

  void emit_piece(const Frame& frame, Val head, Val piece) {
    const Band band = band_at(frame.block.first);
    const ThreadRows own(frame, division_, e_.step.map, head,
                         divide(e_.team.rank, division_.parts).second, band.rows);
    const Range all = piece_of(frame.block.first, piece);
    // There is always a segment, so that rows with no edges get their results.
    b_.loop(b_.index(0), max(all.end - all.begin, 1), kSegmentTurns, [&](Val done) {
      const Val begin = all.begin + done;
      const Val count = min(all.end - begin, kSegmentTurns);
      const auto add_tile = [&](Val staged, const Vals& before) {
        const Range tile{begin + staged, begin + staged + min(count - staged, turns_)};
        stage(tile, head);
        e_.team.sync();
        const Vals after = add_turns(own, band, tile, before);
        e_.team.sync();
        return after;
      };
      own.commit(b_.loop(b_.index(0), count, turns_, own.start(), add_tile), equal(done, 0));
    });
  }

  void stage(const Range& tile, Val head) {
    for (const auto& [value, to] : tile_) {
      const Place& from = e_.reads.at(value);
      const Positions positions({to.size}, static_cast<int>(kVectorBytes / size_of(to.dtype)));
      const Val slice = to.size < from.size ? head * to.size : b_.index(0);
      const auto copy = [&](const Turn& turn) -> Finish {
        const Val element = turn.position * positions.lanes();
        const Val vector =
            from.item(tile.begin + turn.item).load({slice + element}, 1, positions.lanes());
        return [&, turn, element, vector] {
          b_.when(turn.is_valid,
                  [&] { to.item(turn.item).store({element}, 1, positions.lanes(), vector); });
        };
      };
      const auto rounds = std::min(ceil_div(turns_ * positions.count(), kBandThreads), kLeastTurns);
      e_.team.afresh().share(tile.end - tile.begin, positions.count(), static_cast<int>(rounds),
                             copy);
    }
  }

  /// Only a tile that crosses the edge of a triangle or a sequence is masked.
  Vals add_turns(const ThreadRows& own, const Band& band, const Range& tile, const Vals& before) {
    const auto add_turn = [&](Val slot, const Vals& results, bool is_full) {
      const Val turn = tile.begin + slot;
      std::vector<BandEdge> edges;
      for (int i = 0; i < division_.rows; ++i) {
        const Val exists = is_full ? !b_.constant({}, {DType::Bool})
                                   : (band.ranges[i].begin <= turn) & (turn < band.ranges[i].end);
        edges.push_back({turn, exists, id_between(band.rows[i].row, turn)});
      }
      std::map<ir::Value, Place> staged;
      for (const auto& [value, place] : tile_) staged[value] = place.item(slot);
      return own.add(results, edges, staged);
    };
    const auto full = [&] {
      const auto unroll =
          static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(
              kTurnRoundWork / (division_.work * division_.rows), 1, kLeastTurns)));
      return b_.loop(b_.index(0), b_.index(turns_), unroll, before, [&](Val slot, Vals results) {
        for (std::int64_t i = 0; i < unroll; ++i) results = add_turn(slot + i, results, true);
        return results;
      });
    };
    const auto masked = [&] {
      return b_.loop(max(band.first.begin - tile.begin, 0),
                     min(band.last.end, tile.end) - tile.begin, 1, before,
                     [&](Val slot, const Vals& results) { return add_turn(slot, results, false); });
    };
    return b_.branch((band.last.begin <= tile.begin) & (tile.end <= band.first.end) &
                         equal(tile.end - tile.begin, turns_),
                     full, masked);
  }

  StepEmitter e_;
  Builder& b_;
  const Division& division_;
  /// In a tile: a power of two.
  std::int64_t turns_;
  Val last_row_;
  std::map<ir::Value, Place> tile_;
};

void merge_records(StepEmitter& e, const Items& tile, std::size_t index, const Outlet& into) {
  const Goal& goal = e.goals.edges.goals[index];
  const View all{0, {1}};
  const Positions positions({into.value.size}, e.machine.lanes);
  const auto row_of = [&](const Outlet& outlet, Val slot) {
    return Outlet{outlet.value.item(slot), goal.tracks_winner ? outlet.winner.item(slot) : Place{}};
  };
  e.team.afresh().share(tile.count, positions.count(), 1, [&](const Turn& turn) -> Finish {
    const Point point = positions.at(turn.position);
    const Val slot = tile.first - e.ports.argument(Argument::FirstRow) + turn.item;
    const auto record = [&](Val piece) {
      return Partial::load(goal, row_of(piece_outlets(e, piece)[index], slot), all, point);
    };
    kernel::Result sum{.partial = record(e.b.index(0))};
    const auto add = [&](Val piece, const Vals& carried) {
      assign({&sum, 1}, carried);
      sum.partial = merge(goal, sum.partial, record(piece));
      return registers_of({&sum, 1});
    };
    assign({&sum, 1}, walk(e.b.index(1), e.ports.argument(Argument::PieceCount), 1,
                           kRecordsUnrolled, registers_of({&sum, 1}), add));
    e.b.when(turn.is_valid, [&] { sum.partial.store(row_of(into, turn.item), all, point); });
    return [] {};
  });
}

}  // namespace

Schedule schedule_pairs(const plan::Plan& plan, const plan::Step& step, const Target& target,
                        const Division& division) {
  return PairsScheduler(plan.program, step, target, division).run();
}

Schedule schedule_ends(const plan::Plan& plan, const plan::Step& step, const Target& target) {
  StepEmitter e(plan.program, step, target, EdgeScratch::None);
  return e.for_each_work([&](Val work) {
    e.for_each_tile(work, [&](const Items& tile) {
      std::map<ir::Value, Place> known = e.reads;
      const std::vector<Outlet> outlets = e.outlets_of(tile, known);
      e.b.note("merge the pieces of each row");
      for (std::size_t i = 0; i < outlets.size(); ++i) {
        if (e.goals.edges.goals[i].kind == GoalKind::Rows) merge_records(e, tile, i, outlets[i]);
      }
      e.team.sync();
      e.emit_nodes(tile, known);
    });
  });
}

}  // namespace tiga::cuda
