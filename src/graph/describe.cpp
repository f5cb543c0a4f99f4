#include "graph/describe.h"

#include <algorithm>

#include "support/memory.h"
#include "support/text.h"

namespace tiga {
namespace {

std::string describe_rows(const Graph& graph, Side side) {
  const Adjacency* adjacency = graph.built(side);
  if (adjacency == nullptr) return graph.stored(side) != nullptr ? "not read yet" : "not built yet";
  std::int64_t longest = 0;
  std::int64_t empty = 0;
  for (std::int64_t row = 0; row < adjacency->rows; ++row) {
    const std::int64_t degree = adjacency->degree(row);
    longest = std::max(longest, degree);
    if (degree == 0) ++empty;
  }
  const std::int64_t indices =
      adjacency->offsets.size() + adjacency->neighbours.size() + adjacency->edge_ids.size();
  return cat(adjacency->edge_ids.empty() ? "in edge order" : "reordered", ", largest degree ",
             longest, ", empty rows ", empty, ", split rows ", adjacency->long_rows.size(),
             ", chunks ", adjacency->chunks.size(), ", ",
             format_bytes(static_cast<double>(indices * size_of(adjacency->offsets.dtype()))));
}

}  // namespace

std::string describe(const Graph& graph) {
  return cat("indices: ", graph.index_type(),
             graph.stored(Side::Dst) != nullptr ? ", mapped from a file" : "",
             "\nCSR by destination: ", describe_rows(graph, Side::Dst),
             "\nCSR by source: ", describe_rows(graph, Side::Src));
}

}  // namespace tiga
