// The number of edges at each node.
#pragma once

#include <cstdint>

#include "graph/adjacency.h"

namespace tiga {

IndexArray row_lengths(const Adjacency& adjacency, const Workers& workers);

/// How often each of [0, nodes) occurs in `ids`, which holds no others, in the dtype of `ids`.
IndexArray count_occurrences(IndexSpan ids, std::int64_t nodes, const Workers& workers);

}  // namespace tiga
