// The builder's local rules: constant folding, identities, and one canonical order of operations.
//
// Spread and Broadcast move outwards, past everything that commutes with them, so that work is
// done on the smallest domain and shape that need it. No rule changes a finite result.
#pragma once

#include "ir/builder.h"

namespace tiga::ir {

/// A simpler value that equals the well-typed `node`, or none.
Value simplify(Builder& builder, const Node& node);

}  // namespace tiga::ir
