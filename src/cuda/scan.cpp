// Scans. The block holds whole rows. Each row goes to a few lanes, which run the body's own stages
// for one edge at a time.
#include <bit>

#include "cuda/emit.h"
#include "cuda/scratch.h"
#include "kernel/scan.h"
#include "support/arithmetic.h"

namespace tiga::cuda {
namespace {

using ir::Value;

int lanes_for(const ir::Program& body, int vector_lanes) {
  std::int64_t widest = 1;
  for (const ir::Node& node : body.nodes()) widest = std::max(widest, node.type.size());
  return static_cast<int>(
      std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(ceil_div(widest, vector_lanes), kWarp)));
}

class ScanEmitter {
 public:
  ScanEmitter(const Frame& frame, Value scan)
      : outer_(frame),
        b_(frame.builder()),
        scan_(scan),
        node_(frame.program[scan]),
        body_(*node_.attrs.body),
        team_(frame.team.part(lanes_for(body_, frame.machine.lanes))),
        teams_(frame.team.size / team_.size),
        team_number_(divide(frame.team.rank, team_.size).first) {
    for (const Value output : body_.outputs()) {
      const ir::Type& type = body_.type(output);
      current_.push_back(Place::rows(take(type.bytes()), Indexing::Fixed, type));
      next_.push_back({.value = Place::rows(take(type.bytes()), Indexing::Fixed, type)});
      goals_.push_back({GoalKind::Write, output});
    }
  }

  void emit() const {
    const Items& block = outer_.block;
    b_.loop(team_number_, block.end_row - block.first_row, teams_, [&](Val offset) {
      const Val row = block.first_row + offset;
      const Val begin = block.topology.value().row_start(row) - block.first;
      const Val end = block.topology.value().row_start(row + 1) - block.first;
      for (std::size_t k = 0; k < current_.size(); ++k)
        copy(outer_.given.at(node_.operands[k]).item(row), current_[k]);
      b_.loop(begin, end, 1, [&](Val i) { step(node_.attrs.reverse ? begin + end - 1 - i : i); });
      for (std::size_t goal = 0; goal < outer_.goals.size(); ++goal) {
        if (outer_.goals[goal].source != scan_) continue;
        for (const auto& [k, place] : outer_.outlets[goal].states)
          copy(current_[k], place.item(row - block.base_row));
      }
    });
  }

 private:
  /// Scratch of this row's lanes alone.
  [[nodiscard]] Val take(std::int64_t bytes) const {
    const std::int64_t each = round_up(bytes, kVectorBytes);
    return b_.offset(outer_.machine.scratch.take(each * teams_), team_number_, each);
  }

  /// A lane always copies the same elements of a state, so copies need not wait for each other.
  void copy(const Place& from, const Place& to) const {
    if (from.size == 0) return;
    const View all{0, {1}};
    const Positions positions({from.size}, outer_.machine.lanes);
    b_.loop(team_.rank, b_.index(positions.count()), team_.size, [&](Val position) {
      const Point point = positions.at(position);
      store(to, all, point, load(from, all, point));
    });
  }

  void step(Val slot) const {
    for (const auto& [value, place] : outer_.stored) {
      const ir::Node& node = outer_.program[value];
      if (node.op == ir::Op::ScanState && node.operands[0] == scan_)
        copy(current_[node.attrs.index], place.item(slot));
    }
    team_.sync();
    run_body(slot);
    for (std::size_t k = 0; k < current_.size(); ++k) copy(next_[k].value, current_[k]);
  }

  void run_body(Val slot) const {
    Frame frame{{.program = body_,
                 .block = {.first = b_.index(0), .count = b_.index(1)},
                 .goals = goals_,
                 .outlets = next_},
                outer_.machine,
                team_};
    const Stages stages = enter_scan(frame, outer_, scan_, current_, slot);
    const Layout layout(body_, stages, goals_, true);
    frame.stored = layout.places(take(layout.bytes()), b_.index(1));
    emit_stages(frame, stages);
  }

  const Frame& outer_;
  Builder& b_;
  Value scan_;
  const ir::Node& node_;
  const ir::Program& body_;
  Team team_;
  int teams_;
  Val team_number_;
  std::vector<Place> current_;
  std::vector<Outlet> next_;
  std::vector<Goal> goals_;
};

}  // namespace

void emit_scan(const Frame& frame, Value scan) { ScanEmitter(frame, scan).emit(); }

}  // namespace tiga::cuda
