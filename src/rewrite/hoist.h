// Work on one endpoint alone is repeated for each of the node's edges. This pass moves it to the
// nodes, f(gather(x)) to gather(f(x)), unless what is then gathered costs more than the work saved.
#pragma once

#include "rewrite/context.h"

namespace tiga::rewrite {

ir::Program hoist(const ir::Program& program, Context& context);

}  // namespace tiga::rewrite
