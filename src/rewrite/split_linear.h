// A linear map of a concatenation, a sum or a difference is a sum of linear maps of the parts:
//
//     W [x_i, x_j - x_i]  =  (W1 - W2) x_i + W2 x_j
//
// A part that reads one endpoint alone can then be multiplied once a node, by hoisting.
#pragma once

#include "rewrite/context.h"

namespace tiga::rewrite {

ir::Program split_linear(const ir::Program& program, Context& context);

}  // namespace tiga::rewrite
