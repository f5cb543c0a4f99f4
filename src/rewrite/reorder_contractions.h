// A message may be multiplied by a matrix that is itself made for each edge: linearly from the
// edge's features, or by looking up its type. The same result is a fixed matrix times an outer
// product,
//
//     x . reshape(W a)  =  W' (a (x) x)          x . table[t]  =  table' (onehot(t) (x) x)
//
// and a fixed matrix commutes with the sum. That can save much or lose as much, so this pass
// counts.
#pragma once

#include "rewrite/context.h"

namespace tiga::rewrite {

ir::Program reorder_contractions(const ir::Program& program, Context& context);

}  // namespace tiga::rewrite
