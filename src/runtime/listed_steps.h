// What the steps of a plan need listed of an implicit graph, on any device.
#pragma once

#include "graph/windows.h"
#include "runtime/call.h"

namespace tiga::runtime {

/// The implicit graph that a step traverses, or null.
const ImplicitGraph* implicit_graph_of(const Call& call, const plan::Step& step);

Extras extras_for(const ir::Program& program, std::span<const plan::Step> steps);

/// Has the steps read a stencil's offsets, if they do, from this array.
void read_offsets_from(Call& call, std::span<const plan::Step> steps, const void* offsets);

}  // namespace tiga::runtime
