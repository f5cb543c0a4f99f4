#include "cuda/thread_rows.h"

#include <algorithm>
#include <numeric>

#include "cuda/strands.h"

namespace tiga::cuda {
namespace {

/// One lane of the vector that starts at `first`.
Access element_of(Access first, int lane) {
  first.view.base += lane;
  return first;
}

}  // namespace

/// One element of one edge, at this thread's head and part.
class ThreadRows::EdgeLanes final : public Lanes {
 public:
  /// The vectors of a turn that are not read by pure instructions, by address and width.
  using Loaded = std::map<std::pair<Reg, int>, Val>;

  EdgeLanes(const ThreadRows& owner, Val row, const BandEdge& edge,
            const std::map<ir::Value, Place>& staged, Loaded& loaded)
      : evaluator(owner.frame_, owner.space_, *this),
        owner_(owner),
        frame_(owner.frame_),
        b_(frame_.builder()),
        row_(row),
        edge_(edge),
        staged_(staged),
        loaded_(loaded) {}

  /// The whole aligned vector is loaded, since the thread wants the element's neighbours too.
  Val load(ir::Value value, const Place& place, const View& view, ir::Value gather) override {
    View first = view;
    Place item = place.item(b_.index(0));
    const bool is_field = place.indexing == Indexing::Id && !gather;
    if (gather && frame_.program[gather].attrs.map == owner_.map_) {
      item = place.item(row_);
    } else if (gather) {
      item = staged_.empty() ? place.item(edge_.neighbour) : staged_.at(value);
      if (item.size < place.size) first.strides[0] = 0;
    } else if (place.indexing != Indexing::Fixed) {
      item = place.item(is_field ? edge_.id : edge_.tap);
    }
    const auto lanes = static_cast<int>(std::gcd(std::gcd(item.size, frame_.machine.lanes),
                                                 std::gcd(view.strides[0], view.strides[1])));
    const auto lane = static_cast<int>(view.base % lanes);
    first.base -= lane;
    const Element element = locate(b_, first, owner_.point_);
    const auto read = [&] { return Vals{item.load(element, 1, lanes)}; };
    if (item.read_only && !is_field) return b_.extract(read()[0], lane);
    Val& vector = loaded_[{item.address(element).reg(), lanes}];
    const auto zero = [&] { return Vals{b_.constant({}, {item.dtype, lanes})}; };
    if (!vector.present()) vector = (is_field ? b_.branch(edge_.exists, read, zero) : read())[0];
    return b_.extract(vector, lane);
  }

  Val offsets(const View& view) override {
    const Element element = locate(b_, view, owner_.point_);
    return element.moving + element.fixed;
  }

  Val look_up(const ir::Node& lookup, const View& view) override {
    const Place& table = frame_.place_of(lookup.operands[0]);
    const std::int64_t size = lookup.type.size();
    const Val index = evaluator.evaluate(Access{lookup.operands[1], {0, {0, 0}}});
    const Val row = b_.to_index(min(max(b_.cast(index, DType::I64), 0), (table.size / size) - 1));
    return table.load({offsets(view) + (row * size)}, 0, 1);
  }

  Val fold(ir::Combine combine, const std::vector<Access>& terms) override {
    const Strands strands(std::ssize(terms));
    const std::vector<Access> own = owner_.division_.part_of(terms);
    if (own.empty()) return strands.add(evaluator, combine, terms);
    return strands.finish(frame_.team, combine, strands.add(evaluator, combine, own),
                          owner_.division_.parts);
  }

  Val ids() override { return edge_.id; }
  Val where_valid(Val mask) override { return edge_.exists & mask; }
  Val math(Math math, Vals operands) override { return b_.math(math, std::move(operands)); }
  void report(ir::Fault fault, Val culprit, std::int64_t length) override {
    ThreadLanes(frame_, owner_.point_, {}).report(fault, culprit, length);
  }

  Evaluator evaluator;

 private:
  const ThreadRows& owner_;
  const Frame& frame_;
  Builder& b_;
  Val row_;
  const BandEdge& edge_;
  const std::map<ir::Value, Place>& staged_;
  Loaded& loaded_;
};

ThreadRows::ThreadRows(const Frame& frame, const Division& division, ir::Map map, Val head,
                       Val part, std::vector<BandRow> rows)
    : frame_(frame),
      division_(division),
      map_(map),
      space_(division.space()),
      point_{{head, part}, {0, 0}},
      rows_(std::move(rows)) {
  for (std::size_t goal = 0; goal < frame.goals.size(); ++goal) {
    const ir::Value source = frame.goals[goal].source;
    const auto [views, lanes] = division.share_of(frame.program.type(source).size());
    points_.push_back({{head, part, {}}, {0, 0, 0}, lanes});
    for (const View& view : views) {
      (frame.goals[goal].kind == GoalKind::Write ? writes_ : sinks_)
          .push_back(
              {{source, view}, {view.base, {view.strides[0], view.strides[1], 1}}, {}, goal});
    }
  }
  for (const BandRow& row : rows_) {
    for (const Sink& sink : sinks_) {
      const Point& point = points_[sink.goal];
      Partial partial{identity(frame, sink, point.lanes), {}};
      if (frame.goals[sink.goal].tracks_winner) {
        partial.winner = frame.builder().constant(
            Scalar::integer(-1), {frame.outlets[sink.goal].winner.dtype, point.lanes});
      }
      results_.push_back({&sink, point, partial});
    }
    // These reads are pure, so the builder finds them again in every turn.
    const BandEdge none;
    const std::map<ir::Value, Place> nothing;
    EdgeLanes::Loaded loaded;
    EdgeLanes lanes(*this, row.row, none, nothing, loaded);
    for (const auto& [access, gather] : division.held) lanes.evaluator.evaluate(access, gather);
  }
}

Vals ThreadRows::add(const Vals& before, std::span<const BandEdge> edges,
                     const std::map<ir::Value, Place>& staged) const {
  Builder& b = frame_.builder();
  std::vector<kernel::Result> results = results_;
  assign(results, before);
  EdgeLanes::Loaded loaded;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    EdgeLanes lanes(*this, rows_[i].row, edges[i], staged, loaded);
    for (kernel::Result& result : std::span(results).subspan(i * sinks_.size(), sinks_.size()))
      add_edge(lanes, edges[i], result);
    for (const Sink& sink : writes_) {
      const Point& point = points_[sink.goal];
      Vals values(point.lanes);
      for (int lane = 0; lane < point.lanes; ++lane)
        values[lane] = lanes.evaluator.evaluate(element_of(sink.from, lane));
      b.when(rows_[i].is_valid & edges[i].exists & owns(sink.to), [&] {
        frame_.destination(sink).item(edges[i].id).store(sink.to, point, b.pack(values));
      });
    }
  }
  return registers_of(results);
}

void ThreadRows::add_edge(EdgeLanes& lanes, const BandEdge& edge, kernel::Result& result) const {
  Builder& b = frame_.builder();
  const Goal& goal = frame_.goals[result.sink->goal];
  Partial& partial = result.partial;
  Vals values(result.point.lanes);
  for (int lane = 0; lane < result.point.lanes; ++lane) {
    const Val sum = goal.tracks_winner ? Val() : b.extract(partial.value, lane);
    values[lane] =
        lanes.evaluator.accumulate(goal.combine, sum, element_of(result.sink->from, lane));
  }
  Partial next{b.pack(values), {}};
  if (goal.tracks_winner) {
    const Partial own{next.value, b.cast(edge.id, partial.winner.dtype())};
    next = merge(goal, partial, own);
    // The lowest id wins a tie, and a stencil's taps need not come in the order of their ids.
    if (edge.tap.present()) {
      next.winner =
          select(own.winner < partial.winner, merge(goal, own, partial).winner, next.winner);
    }
    partial.winner = select(edge.exists, next.winner, partial.winner);
  }
  partial.value = select(edge.exists, next.value, partial.value);
}

void ThreadRows::commit(const Vals& registers, Val is_first) const {
  Builder& b = frame_.builder();
  std::vector<kernel::Result> results = results_;
  assign(results, registers);
  auto rest = std::span<const kernel::Result>(results);
  for (const BandRow& row : rows_) {
    for (std::size_t goal = 0; goal < frame_.goals.size(); ++goal) {
      const auto count = std::ranges::count(sinks_, goal, &Sink::goal);
      if (count == 0) continue;
      Segment segment{.row = row.row, .is_first = is_first};
      if (frame_.goals[goal].kind == GoalKind::Total) {
        const Val copy = divide(frame_.team.rank, division_.parts).first;
        segment.row = frame_.block.base_row +
                      frame_.partial_sum(goal, frame_.team.size / division_.parts, copy);
        segment.is_first = b.constant({}, {DType::Bool});
      }
      b.when(row.is_valid & owns(rest[0].sink->to),
             [&] { kernel::commit(frame_, segment, rest.first(count)); });
      rest = rest.subspan(count);
    }
  }
}

Val ThreadRows::owns(const View& view) const {
  Val copy = frame_.builder().index(0);
  for (std::size_t axis = 0; axis < space_.size(); ++axis) {
    if (view.strides[axis] == 0) copy = copy | point_.counters[axis];
  }
  return equal(copy, 0);
}

}  // namespace tiga::cuda
