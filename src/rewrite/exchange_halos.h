// Turns a program on a whole graph into the one that each rank runs on its part.
//
// Whatever edges gather from their sources is first fetched from the ranks that own them. This
// happens before differentiation, so the way back for gradients needs no pass of its own, and a
// halo that the gradient needs again is kept rather than sent twice.
#pragma once

#include "rewrite/context.h"

namespace tiga::rewrite {

/// A program that is a part's already stays as it is.
ir::Program exchange_halos(const ir::Program& program, Context& context);

}  // namespace tiga::rewrite
