// The passes, in order.
#pragma once

#include "rewrite/context.h"

namespace tiga::rewrite {

/// An equivalent program, with the same inputs and outputs, that does less work.
ir::Program optimise(ir::Program program, Context& context);

}  // namespace tiga::rewrite
