// The reducers that users name, composed of a program's few reductions.
#pragma once

#include "ir/builder.h"

namespace tiga::ir {

/// The mean of each row's float messages; `empty` for a row with no edges.
Value reduce_mean(Builder& builder, Value message, Map map, Value empty);

/// `combine` over each row; `empty`, not the identity, for a row with no edges.
Value reduce_or(Builder& builder, Combine combine, Value message, Map map, Value empty);

}  // namespace tiga::ir
