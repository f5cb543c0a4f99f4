#include "runtime/listed_steps.h"

#include <typeinfo>

#include "support/error.h"

namespace tiga::runtime {

using ir::Op;
using ir::Value;

const ImplicitGraph* implicit_graph_of(const Call& call, const plan::Step& step) {
  if (step.kind != plan::StepKind::Traversal) return nullptr;
  const AnyGraph& graph = call.graph(step.map);
  return typeid(graph) == typeid(ImplicitGraph) ? &dynamic_cast<const ImplicitGraph&>(graph)
                                                : nullptr;
}

Extras extras_for(const ir::Program& program, std::span<const plan::Step> steps) {
  const auto on_edges = [&](Value value) {
    return static_cast<bool>(program.sets().relation_of(program.type(value).domain));
  };
  Extras extras;
  for (const plan::Step& step : steps) {
    for (const Value value : step.reads)
      (program[value].op == Op::Offset ? extras.offsets : extras.ids) |= on_edges(value);
    for (const Value value : step.writes) extras.ids |= on_edges(value);
    for (const Value value : step.computes) {
      const ir::Node& node = program[value];
      // A scan needs no ids, but its rows must come in their order.
      extras.ids |= (node.op == Op::ItemId && on_edges(value)) || node.op == Op::Scan ||
                    (node.op == Op::Reduce && is_arg(node.attrs.combine));
    }
  }
  return extras;
}

void read_offsets_from(Call& call, std::span<const plan::Step> steps, const void* offsets) {
  for (const plan::Step& step : steps) {
    for (const Value value : step.reads) {
      const ir::Node& node = call.plan().program[value];
      if (node.op != Op::Offset) continue;
      invariant(implicit_graph_of(call, step)->axes() == node.type.size(),
                "another stencil's program");
      call.read_from(value, offsets);
    }
  }
}

}  // namespace tiga::runtime
