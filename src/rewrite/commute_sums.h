// What is linear commutes with the sum over a row, and is then done once a node:
//
//     sum(W m + b)  =  W sum(m) + degree b
//
// Factors that are the same along a row leave the sum on the way, where that frees a product. On an
// implicit graph a sum of nothing but the row's own value, as in the gradient of `src.u - dst.u`,
// is the degree times that value.
#pragma once

#include "rewrite/context.h"

namespace tiga::rewrite {

ir::Program commute_sums(const ir::Program& program, Context& context);

}  // namespace tiga::rewrite
