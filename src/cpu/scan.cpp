// Scans. The block holds whole rows, and the body's own stages run for one edge at a time.
#include "kernel/scan.h"
#include "cpu/emit.h"
#include "cpu/rows.h"
#include "graph/index_array.h"

namespace tiga::cpu {
namespace {

using ir::Value;

/// A copy is bound by memory, and gains nothing from longer strips.
constexpr int kCopyUnroll = 4;
/// Each step waits for the one before, so terms that lie in edge order are fetched this many edges
/// ahead. That takes a quarter off the gradient of a product over an unsorted index.
constexpr std::int64_t kTermsAhead = 32;
static_assert(kTermsAhead < kIndexPadding, "the edges ahead are read unclamped");

class ScanEmitter {
 public:
  ScanEmitter(const Frame& frame, Value scan)
      : outer_(frame), scan_(scan), node_(frame.program[scan]), body_(*node_.attrs.body) {
    for (const Value output : body_.outputs()) {
      current_.push_back(one_item(body_.type(output)));
      next_.push_back({.value = one_item(body_.type(output))});
      goals_.push_back({GoalKind::Write, output});
    }
  }

  void emit() const {
    kernel::Builder& b = outer_.builder();
    for_each_segment(outer_.block, [&](const Segment& segment) {
      for (std::size_t k = 0; k < current_.size(); ++k) {
        copy(outer_.given.at(node_.operands[k]).item(segment.row), current_[k]);
      }
      b.loop(segment.begin, segment.end, 1,
             [&](Val i) { step(node_.attrs.reverse ? segment.begin + segment.end - 1 - i : i); });
      for (std::size_t goal = 0; goal < outer_.goals.size(); ++goal) {
        if (outer_.goals[goal].source != scan_) continue;
        for (const auto& [k, place] : outer_.outlets[goal].states) {
          copy(current_[k], place.item(segment.row - outer_.block.base_row));
        }
      }
    });
  }

 private:
  [[nodiscard]] Place one_item(const ir::Type& type) const {
    return Place::rows(outer_.machine.scratch.take(type.bytes()), Indexing::Fixed, type);
  }

  void copy(const Place& from, const Place& to) const {
    const Space space{from.size};
    const View all{0, {1}};
    for_each_strip(outer_.builder(), {space, {0}, outer_.machine.lanes, kCopyUnroll},
                   [&](std::span<const Point> strip) {
                     for (const Point& point : strip) to.store(all, point, from.load(all, point));
                   });
  }

  void step(Val slot) const {
    for (const auto& [value, place] : outer_.stored) {
      const ir::Node& node = outer_.program[value];
      if (node.op == ir::Op::ScanState && node.operands[0] == scan_) {
        copy(current_[node.attrs.index], place.item(slot));
      }
    }
    prefetch_terms(slot + kTermsAhead);
    run_body(slot);
    for (std::size_t k = 0; k < current_.size(); ++k) copy(next_[k].value, current_[k]);
  }

  void prefetch_terms(Val slot) const {
    for (const Value term : std::span(node_.operands).subspan(current_.size())) {
      const Place& place = outer_.place_of(term);
      if (place.indexing == Indexing::Id)
        outer_.builder().prefetch(outer_.block.item_of(place, slot).base);
    }
  }

  void run_body(Val slot) const {
    kernel::Builder& b = outer_.builder();
    Frame frame{{.program = body_,
                 .block = {.first = b.index(0), .count = b.index(1)},
                 .goals = goals_,
                 .outlets = next_},
                outer_.machine};
    const Stages stages = enter_scan(frame, outer_, scan_, current_, slot);
    frame.stored = place_stored(body_, stages, outer_.machine.scratch, b.index(1));
    emit_stages(frame, stages);
  }

  const Frame& outer_;
  Value scan_;
  const ir::Node& node_;
  const ir::Program& body_;
  std::vector<Place> current_;
  std::vector<Outlet> next_;
  std::vector<Goal> goals_;
};

}  // namespace

void emit_scan(const Frame& frame, Value scan) { ScanEmitter(frame, scan).emit(); }

}  // namespace tiga::cpu
