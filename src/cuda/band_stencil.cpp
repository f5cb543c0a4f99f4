// A stencil by bands. Neighbouring threads take neighbouring nodes, so each tap's loads coalesce.
#include "cuda/bands.h"
#include "cuda/step_emitter.h"
#include "cuda/thread_rows.h"
#include "support/text.h"

namespace tiga::cuda {
namespace {

/// The stencil of a `Rule`, as instructions. A grid of fewer axes gains leading ones of extent 1.
class GridRule {
 public:
  explicit GridRule(StepEmitter& emitter)
      : b_(emitter.b),
        ports_(emitter.ports),
        is_given_(not_equal(ports_.argument(Argument::IsGiven), 0)) {
    for (std::int64_t axis = 0; axis < kBandAxes; ++axis) {
      extents_.push_back(entry(b_.index(0), axis, 1));
      wraps_.push_back(not_equal(entry(b_.index(1), axis, 0), 0));
    }
    const auto widen = [&](Val tap, Vals reach) {
      for (std::int64_t axis = 0; axis < kBandAxes - 1; ++axis) {
        const Val move = entry(tap + 2, axis, 0);
        reach[axis] = max(reach[axis], max(move, -move));
      }
      return reach;
    };
    reach_ = b_.loop(b_.index(0), ports_.argument(Argument::Taps), 1,
                     Vals(kBandAxes - 1, b_.index(0)), widen);
  }

  /// Whether the taps of these nodes can cross a border only along the last axis.
  [[nodiscard]] Val is_inner(const Items& tile) const {
    const Vals first = cell_of(tile.first);
    const Vals last = cell_of(tile.first + tile.count - 1);
    Val holds = equal(first[0], last[0]);
    for (std::int64_t axis = 0; axis < kBandAxes - 1; ++axis)
      holds = holds & (reach_[axis] <= first[axis]) & (last[axis] < extents_[axis] - reach_[axis]);
    return holds;
  }

  /// A node's coordinates, and then the node.
  [[nodiscard]] Vals cell_of(Val node) const {
    Vals cell(kBandAxes + 1, node);
    for (std::int64_t axis = kBandAxes - 1; axis > 0; --axis) {
      cell[0] = node / extents_[axis];
      cell[axis] = node - (cell[0] * extents_[axis]);
      node = cell[0];
    }
    return cell;
  }

  /// `seen` counts the row's edges at earlier taps.
  [[nodiscard]] BandEdge edge(const Vals& cell, Val tap, Val seen, bool is_inner) const {
    BandEdge edge = moved(cell, tap, is_given_, is_inner);
    edge.id = b_.branch(
        is_given_ | !edge.exists, [&] { return Vals{start_of(cell.back()) + seen}; },
        [&] { return Vals{id_of_tap(edge.neighbour, tap)}; })[0];
    return edge;
  }

 private:
  [[nodiscard]] Val entry(Val line, std::int64_t axis, std::int64_t otherwise) const {
    const Val axes = ports_.argument(Argument::Axes);
    const Val real = axes + (axis - kBandAxes);
    return select(real >= 0, ports_.rule_entry(Argument::Grid, (line * axes) + max(real, 0)),
                  otherwise);
  }
  [[nodiscard]] Val start_of(Val given) const {
    return ports_.rule_entry(Argument::GivenStarts, given);
  }

  /// Arranged so that a thread's rows share all but a comparison and a sum for each axis.
  [[nodiscard]] BandEdge moved(const Vals& cell, Val tap, Val forwards, bool is_inner) const {
    Val step = b_.index(0);
    Val node = cell.back();
    Val is_outside = b_.constant({}, {DType::Bool});
    Val stride = b_.index(1);
    for (std::int64_t axis = kBandAxes - 1; axis >= 0; --axis) {
      const Val listed = entry(tap + 2, axis, 0);
      const Val move = select(forwards, listed, -listed);
      step = step + (move * stride);
      stride = stride * extents_[axis];
      if (is_inner && axis < kBandAxes - 1) continue;
      const Val rises = move >= 0;
      const Val crosses = (cell[axis] < select(rises, extents_[axis] - move, -move)) ^ rises;
      node = select(crosses, node + select(rises, -stride, stride), node);
      is_outside = is_outside | (crosses & !wraps_[axis]);
    }
    // Beyond the border, it is the node that wrapping would give.
    return {.neighbour = node + step, .exists = !is_outside, .tap = tap};
  }

  [[nodiscard]] Val id_of_tap(Val given, Val tap) const {
    const Val start = start_of(given);
    const auto count = [&] {
      const Vals cell = cell_of(given);
      const Val forwards = !b_.constant({}, {DType::Bool});
      return b_.loop(b_.index(0), tap, 1, {start}, [&](Val earlier, const Vals& id) {
        return Vals{id[0] + b_.to_index(moved(cell, earlier, forwards, false).exists)};
      });
    };
    return b_.branch(
        equal(start_of(given + 1) - start, ports_.argument(Argument::Taps)),
        [&] { return Vals{start + tap}; }, count)[0];
  }

  Builder& b_;
  const Ports& ports_;
  Val is_given_;
  Vals extents_, wraps_;
  /// The longest move along each axis but the last.
  Vals reach_;
};

void emit_taps(StepEmitter& e, const Frame& frame, const Division& division, const GridRule& rule,
               bool is_inner) {
  Builder& b = e.b;
  const Items& tile = frame.block;
  // A thread's rows lie far apart, so that neighbouring threads read neighbouring rows.
  const Val apart = divide(tile.count + (division.rows - 1), division.rows).first;
  frame.team.share(apart, division.heads * division.parts, 1, [&](const Turn& turn) -> Finish {
    std::vector<BandRow> rows;
    std::vector<Vals> cells;
    for (int i = 0; i < division.rows; ++i) {
      const Val slot = turn.item + (apart * i);
      rows.push_back({tile.first + min(slot, tile.count - 1), turn.is_valid & (slot < tile.count)});
      cells.push_back(rule.cell_of(rows.back().row));
    }
    const auto [head, part] = divide(turn.position, division.parts);
    const ThreadRows own(frame, division, e.step.map, head, part, rows);

    // The loop carries the results, and then how many edges each row has had.
    Vals carried = own.start();
    const auto results = std::ssize(carried);
    carried.insert(carried.end(), rows.size(), b.index(0));
    const auto add_tap = [&](Val tap, const Vals& before) {
      std::vector<BandEdge> edges(rows.size());
      for (int i = 0; i < division.rows; ++i)
        edges[i] = rule.edge(cells[i], tap, before[results + i], is_inner);
      Vals after = own.add(before, edges);
      for (int i = 0; i < division.rows; ++i)
        after.push_back(before[results + i] + b.to_index(edges[i].exists));
      return after;
    };
    own.commit(b.loop(b.index(0), e.ports.argument(Argument::Taps), 1, carried, add_tap),
               !b.constant({}, {DType::Bool}));
    return [] {};
  });
}

}  // namespace

Schedule schedule_stencil(const plan::Plan& plan, const plan::Step& step, const Target& target,
                          const Division& division) {
  StepEmitter e(plan.program, step, target, EdgeScratch::None);
  const GridRule rule(e);
  return e.for_each_work([&](Val work) {
    e.for_each_tile(work, [&](const Items& tile) {
      std::map<ir::Value, Place> known = e.reads;
      e.b.note(cat("a stencil by bands: ", to_string(division)));
      e.with_frame(e.goals.edges, tile, e.outlets_of(tile, known), [&](const Frame& frame) {
        const auto emit = [&](bool is_inner) {
          emit_taps(e, frame, division, rule, is_inner);
          return Vals{};
        };
        // Testing every axis would take several times the instructions of a simple edge.
        e.b.branch(rule.is_inner(tile), [&] { return emit(true); }, [&] { return emit(false); });
      });
      e.team.sync();
      e.emit_nodes(tile, known);
    });
  });
}

}  // namespace tiga::cuda
