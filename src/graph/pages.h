// A stored graph, a few rows at a time. A page is a small adjacency of its own, with its own copy
// of its edges' fields, so what is resident depends on the page and not on the graph.
#pragma once

#include <vector>

#include "graph/graph.h"
#include "support/buffer.h"

namespace tiga {

/// A stored graph, and the most memory that a call on it may use for its edges.
class PagedGraph final : public AnyGraph {
 public:
  PagedGraph(Graph stored, std::int64_t budget) : stored_(std::move(stored)), budget_(budget) {}

  [[nodiscard]] std::int64_t num(Side side) const override { return stored_.num(side); }
  [[nodiscard]] std::int64_t num_edges() const override { return stored_.num_edges(); }
  [[nodiscard]] DType index_type() const override { return stored_.index_type(); }

  [[nodiscard]] const Graph& stored() const { return stored_; }
  [[nodiscard]] std::int64_t budget() const { return budget_; }

 private:
  Graph stored_;
  std::int64_t budget_;
};

/// An array with an item for each of the graph's edges, in edge order.
struct EdgeArray {
  const std::byte* data;
  std::int64_t stride, item_bytes;
};

/// Whole rows, numbered from 0 as their positions are. Neighbours keep the graph's numbers.
struct Page {
  /// The graph's number for row 0.
  std::int64_t first_row = 0;
  /// It stores no edge ids, since the page's fields lie in the order of its positions.
  Adjacency rows;
  /// The graph's id of the edge at each position, if asked for.
  IndexSpan edge_ids;
  /// The items of each array that was asked for.
  std::vector<std::span<const std::byte>> fields;
};

/// What each page of one traversal is to hold.
struct PageContents {
  std::vector<EdgeArray> fields;
  bool has_edge_ids = false;
  /// What the caller needs besides, for each edge of a page.
  std::int64_t spare_bytes = 0;
};

/// Calls `use` on pages that cover the rows of one side, in order, at least once. Another thread
/// reads the next page meanwhile. Throws ErrorKind::Value if the budget cannot hold a row.
void for_each_page(const PagedGraph& graph, Side side, const PageContents& contents,
                   const Workers& workers, FunctionRef<void(const Page&)> use);

/// Copies a page's items of `item_bytes` to their edges' places in an array of the whole graph.
void write_back(const Page& page, const std::byte* items, std::int64_t item_bytes, std::byte* whole,
                const Workers& workers);

}  // namespace tiga
