// Moving some rows of an array, which takes no generated code on any target.
#pragma once

#include "graph/index_array.h"

namespace tiga::kernel {

/// To *take* is `to[i] = from[indices[i]]`, where indices with no data stand for 0, 1, 2, ...
/// To *add* is `to[indices[i]] += from[i]`, for floats and distinct indices.
struct RowCopy {
  const void* from;
  void* to;
  IndexSpan indices;
  DType dtype;
  /// Elements a row.
  std::int64_t width;
};

}  // namespace tiga::kernel
