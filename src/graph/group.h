// The stable sort that turns a list of edges into rows.
#pragma once

#include <cstdint>

#include "graph/adjacency.h"

namespace tiga {

/// Groups the edges by row: edge e lies in row `keys[e]`, which must be in [0, rows), and leads to
/// `neighbours[e]`. Time and memory are linear in edges plus rows, and the result does not depend
/// on the number of threads.
Adjacency group_edges(IndexSpan keys, IndexSpan neighbours, std::int64_t rows, DType index_type,
                      const Workers& workers);

/// The offsets of edges that are in row order already.
IndexArray find_row_starts(IndexSpan keys, std::int64_t rows, DType index_type,
                           const Workers& workers);

}  // namespace tiga
