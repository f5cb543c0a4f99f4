#include "cuda/step_emitter.h"

#include <algorithm>

#include "cuda/emit.h"
#include "kernel/outlets.h"

namespace tiga::cuda {
namespace {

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

}  // namespace

StepEmitter::StepEmitter(const ir::Program& its_program, const plan::Step& its_step,
                         const Target& target, EdgeScratch on_edges, std::optional<Sizes> fixed)
    : program(its_program),
      step(its_step),
      goals(find_goals(program, step, {kNarrow})),
      edge_layout(program, goals.edges.stages, goals.edges.goals, false),
      node_layout(program, goals.nodes.stages, goals.nodes.goals, false),
      footprint(fixed ? Footprint{} : measure(on_edges)),
      sizes(fixed ? *fixed : choose_sizes(step, goals, footprint, target)),
      needs{.threads = std::max(sizes.team, kWarpsPerBlock * kWarp),
            .team = sizes.team,
            .span = sizes.span,
            .whole_rows = goals.has_scans,
            .in_shared = sizes.in_shared},
      b(index_type_for(program, goals.has_scans)),
      ports(b, program, step),
      seat(divide(b.to_index(b.intrinsic("thread_index", {}, {DType::I32})), sizes.team)),
      team{seat.second, sizes.team, b.constant(Scalar::integer(-1), {DType::I32})},
      team_id((b.to_index(b.intrinsic("block_index", {}, {DType::I32})) * needs.teams_per_block()) +
              seat.first),
      scratch(find_scratch(), b.constant(Scalar::integer(1), kIndex), kVectorBytes),
      stored(scratch.take(footprint.stored_bytes(sizes))),
      machine{target,
              static_cast<int>(kVectorBytes /
                               std::max<std::int64_t>(size_of(widest_type(program, step)), 4)),
              team_id, ports.argument(Argument::Status), scratch},
      reads(ports.reads()) {}

Schedule StepEmitter::for_each_work(const std::function<void(Val)>& body) {
  b.repeat(
      {ports.argument(Argument::FirstWork) + team_id},
      [&](const Vals& work) { return work[0] < ports.argument(Argument::EndWork); },
      [&](const Vals& work) {
        body(work[0]);
        return Vals{work[0] + ports.argument(Argument::Teams)};
      });
  needs.scratch = scratch.used();
  return {std::move(b).finish(), std::move(needs)};
}

void StepEmitter::for_each_tile(Val first, Val count,
                                const std::function<void(const Items&)>& body) {
  b.loop(b.index(0), count, sizes.tile, [&](Val done) {
    body({.first = first + done, .count = min(count - done, sizes.tile), .base_row = first + done});
  });
}

void StepEmitter::for_each_tile(Val work, const std::function<void(const Items&)>& body) {
  const Val span = ports.argument(Argument::Span);
  const Val done = work * span;
  for_each_tile(step.kind == plan::StepKind::Map ? done : ports.argument(Argument::FirstRow) + done,
                min(ports.argument(Argument::Items) - done, span), body);
}

std::vector<Outlet> StepEmitter::outlets_of(const Items& tile, std::map<ir::Value, Place>& known) {
  const auto array_of = [&](ir::Value value) { return ports.array_of(value); };
  return row_outlets(program, goals.edges, {array_of, scratch, tile.first, sizes.tile}, known);
}

void StepEmitter::with_frame(const Part& part, const Items& block, std::vector<Outlet> outlets,
                             const std::function<void(Frame&)>& body) {
  for (std::size_t i = 0; i < outlets.size(); ++i) {
    if (!part.goals[i].ends_rows())
      outlets[i].value = place_for(part.goals[i], part.yields[i].value, block);
  }
  std::vector<std::int64_t> copies(outlets.size(), 1);
  Frame frame{{program, block, reads, {}, part.goals, outlets}, machine, team, 1, copies};
  body(frame);
  for (std::size_t i = 0; i < outlets.size(); ++i) {
    const Goal& goal = part.goals[i];
    if (!goal.ends_rows() && goal.kind != GoalKind::Write)
      needs.copies[part.yields[i].value] = copies[i];
  }
}

void StepEmitter::emit_nodes(const Items& tile, const std::map<ir::Value, Place>& known,
                             std::int64_t degree) {
  with_frame(goals.nodes, tile, std::vector<Outlet>(goals.nodes.goals.size()), [&](Frame& frame) {
    frame.given = known;
    frame.stored = node_layout.places(stored, b.index(sizes.tile + kRoomUnit));
    frame.usual_items = step.domain == ir::kUniform ? 1 : std::min(sizes.tile, sizes.span / degree);
    emit_stages(frame, goals.nodes.stages);
  });
}

std::int64_t StepEmitter::edge_bytes() const {
  return edge_layout.bytes() + (goals.edges.stages.needs_rows ? size_of(id_type()) : 0);
}

Footprint StepEmitter::measure(EdgeScratch on_edges) const {
  Footprint bytes{.edge = goals.has_scans || on_edges == EdgeScratch::None ? 0 : edge_bytes(),
                  .node = node_layout.bytes()};
  const auto add = [&](ir::Value value, ir::Value like) {
    if (!std::ranges::binary_search(step.writes, value)) bytes.row += program.type(like).bytes();
  };
  for (std::size_t i = 0; i < goals.edges.goals.size(); ++i) {
    const Goal& goal = goals.edges.goals[i];
    const Yield& yield = goals.edges.yields[i];
    if (goal.kind == GoalKind::Rows) add(yield.value, goal.source);
    if (goal.tracks_winner) add(yield.winner, yield.winner);
  }
  return bytes;
}

Val StepEmitter::find_scratch() {
  const Val bytes = ports.argument(Argument::TeamBytes);
  const auto share_of = [&](Val memory, Val owner) {
    return b.offset(memory, b.cast(owner, DType::I64) * bytes, 1);
  };
  return sizes.in_shared ? share_of(b.intrinsic("shared_memory", {}, kPointer), seat.first)
                         : share_of(ports.argument(Argument::Scratch), team_id);
}

Place StepEmitter::place_for(const Goal& goal, ir::Value value, const Items& block) {
  const ir::Type& type = program.type(value);
  const Val array = ports.array_of(value);
  if (goal.kind != GoalKind::Write) return Place::rows(array, Indexing::Slot, type);
  if (value == goal.source) return Place::rows(array, Indexing::Id, type);
  const Val origin = ports.work_field(ports.argument(Argument::FirstWork), WorkField::FirstEdge);
  return Place::rows(b.offset(array, block.first - origin, type.bytes()), Indexing::Slot, type);
}

}  // namespace tiga::cuda
