// The gradient of a normalised sum, such as attention, gathers the cotangent times a factor for
// each node or head. Made on the nodes, that is one more nodes x features array to write and to
// hold. This pass gathers the two apart, and joins the factor to the edge's own weight where there
// is one. On a stencil it does the same for a uniform factor, such as a time step.
#pragma once

#include "rewrite/context.h"

namespace tiga::rewrite {

ir::Program sink_scales(const ir::Program& program, Context& context);

}  // namespace tiga::rewrite
