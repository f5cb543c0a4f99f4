// The graph that one index stands for: edge e is a loop at the node `index[e]`. Such an index is
// often used once, and may not repay a sort. So the edges stay in the order given, and are grouped
// into rows only for a kernel that asks.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "graph/adjacency.h"
#include "graph/any_graph.h"

namespace tiga {

/// Both sides are the same nodes, with the same rows. Copies are cheap and share everything. Every
/// member is thread-safe and takes no lock.
class IndexGraph final : public AnyGraph {
 public:
  /// Checks and copies the index. Without `nodes` there are as many as it needs. An entry out of
  /// range is an ErrorKind::Index. With `wide` the arrays are I64 even where I32 would do.
  static IndexGraph from_index(IndexSpan index, std::optional<std::int64_t> nodes,
                               bool wide = false, const Workers& workers = {});
  /// Node n has the edges [pointer[n], pointer[n + 1]). Nothing, unless the pointer runs from 0 to
  /// `edges` and never decreases.
  static std::optional<IndexGraph> from_pointer(IndexSpan pointer, std::int64_t edges,
                                                bool wide = false, const Workers& workers = {});

  [[nodiscard]] std::int64_t num(Side side) const override;
  [[nodiscard]] std::int64_t num_edges() const override;
  [[nodiscard]] DType index_type() const override;

  /// The node of each edge.
  [[nodiscard]] const IndexArray& index() const;
  [[nodiscard]] bool is_sorted() const;

  /// Both are made on first need and kept. Counting the degrees takes no sort.
  [[nodiscard]] const Adjacency& rows(const Workers& workers) const;
  [[nodiscard]] const IndexArray& degrees(const Workers& workers) const;

 private:
  struct Storage;

  IndexGraph(IndexArray index, std::int64_t nodes, bool sorted);

  std::shared_ptr<const Storage> storage_;
};

}  // namespace tiga
