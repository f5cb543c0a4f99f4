#include "cpu/step_emitter.h"

#include "cpu/emit.h"
#include "cpu/rows.h"

namespace tiga::cpu {
namespace {

/// 3-vectors go across items even where a vector has only four lanes.
constexpr int kAlwaysNarrow = 3;

}  // namespace

using ir::Value;

StepEmitter::StepEmitter(const ir::Program& whole, const plan::Step& chosen, const Target& target,
                         EdgeOrder edge_order)
    : program(whole),
      step(chosen),
      order(edge_order),
      lanes(target.lanes(widest_type(program, step))),
      goals(find_goals(program, step,
                       {.narrow = std::max(lanes / 2, kAlwaysNarrow), .writes_scalars = true})),
      sizes(choose_sizes(program, step, goals)),
      ports(b, program, step, needs),
      scratch(ports.work(offsetof(Work, scratch), kPointer), b.index(1), kAlignment),
      machine{b, target, lanes, ports.work(offsetof(Work, status), kPointer), scratch},
      reads(ports.reads()) {
  needs.cost = cost_of(program, step);
  if (!goals.has_scans)
    needs.capacity = (sizes.block == kUnbounded ? 0 : sizes.block) + kCapacityUnit;
}

void StepEmitter::for_each_tile(const std::function<void(const Items&)>& body) {
  const Val end_row = ports.work(offsetof(Work, end_row));
  b.loop(ports.work(offsetof(Work, first_row)), end_row, sizes.tile,
         [&](Val first) { body({.first = first, .count = min(end_row - first, sizes.tile)}); });
}

void StepEmitter::emit_edges(Items block, std::vector<Outlet> outlets) {
  const Part& part = goals.edges;
  const Val capacity =
      needs.whole_rows() ? ports.argument(offsetof(Arguments, capacity)) : b.index(needs.capacity);
  Arena arena(ports.work(offsetof(Work, edge_scratch), kPointer), capacity,
              kAlignment / kCapacityUnit);
  if (part.stages.needs_rows && order == EdgeOrder::ByRow) {
    block.rows = arena.take(size_of(block.topology.value().index_type));
    list_rows(block, lanes);
  }
  emit_part(part, block, reads, place_stored(program, part.stages, arena, capacity),
            std::move(outlets));
  needs.edge_scratch = arena.used();
}

void StepEmitter::emit_nodes(const Items& tile, const std::map<Value, Place>& known) {
  const Part& part = goals.nodes;
  const std::int64_t capacity = step.domain == ir::kUniform ? 1 : sizes.tile + kCapacityUnit;
  Arena arena(scratch.take(0), b.index(capacity),
              capacity == 1 ? kAlignment : kAlignment / kCapacityUnit);
  std::map<Value, Place> stored = place_stored(program, part.stages, arena, b.index(capacity));
  scratch.take(arena.used() * capacity);
  emit_part(part, tile, known, std::move(stored), std::vector<Outlet>(part.goals.size()));
}

void StepEmitter::emit_part(const Part& part, const Items& block, std::map<Value, Place> given,
                            std::map<Value, Place> stored, std::vector<Outlet> outlets) {
  for (std::size_t i = 0; i < outlets.size(); ++i) {
    if (!part.goals[i].ends_rows())
      outlets[i] = ports.item_outlet(part.goals[i], part.yields[i], block.first);
  }
  Frame frame{{program, block, std::move(given), std::move(stored), part.goals, outlets}, machine};
  frame.has_rows = order == EdgeOrder::ByRow;
  if (frame.has_rows && block.topology) frame.node_results = wide_node_results();
  emit_stages(frame, part.stages);
}

std::vector<Place> StepEmitter::wide_node_results() const {
  std::vector<Place> results;
  for (const Goal& goal : goals.nodes.goals) {
    const ir::Type& type = program.type(goal.source);
    if (goal.kind == GoalKind::Write && type.bytes() >= kCacheLine)
      results.push_back(Place::rows(ports.array_of(goal.source), Indexing::Id, type));
  }
  return results;
}

Schedule StepEmitter::finish() && {
  needs.scratch = scratch.used();
  return {std::move(b).finish(), std::move(needs)};
}

}  // namespace tiga::cpu
