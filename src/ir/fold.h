// A user's own reducer, from the operations that combine one state with one edge.
#pragma once

#include "ir/builder.h"

namespace tiga::ir {

/// Folds each row in edge order, from the states `first`, and returns the last states.
///
/// `before` holds, for each state, an input on the map's edges that stands for it and is used for
/// nothing else; `after` holds the next states, built from those and from any other values. Work
/// that needs no state stays outside the fold. A state that only takes the sum, product, maximum or
/// minimum of itself and such a value becomes that reduction, which is vectorised and splits rows.
std::vector<Value> reduce_fold(Builder& builder, Map map, const std::vector<Value>& first,
                               const std::vector<Value>& before, const std::vector<Value>& after);

}  // namespace tiga::ir
