// Checks of the arrays that a graph is built from. Kernels trust a Graph, so nothing gets past
// here.
#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace tiga {

struct NodeCounts {
  std::int64_t num_src = 0;
  std::int64_t num_dst = 0;
};

/// The sizes of the graph that the arguments describe. A fault is an Error that names its first
/// position: of kind Memory for more nodes than the machine could index, otherwise of kind Value.
NodeCounts validate_csr(IndexSpan row_ptr, IndexSpan col_idx, const CsrOptions& options,
                        const Workers& workers);
NodeCounts validate_coo(IndexSpan src, IndexSpan dst, const CooOptions& options,
                        const Workers& workers);

}  // namespace tiga
