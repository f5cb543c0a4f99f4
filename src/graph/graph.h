// Who may send to whom: an immutable, validated topology. It knows nothing of programs or fields.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "graph/adjacency.h"
#include "graph/any_graph.h"
#include "graph/index_array.h"
#include "graph/stored_rows.h"
#include "support/parallel.h"

namespace tiga {

/// What the caller's arguments are called, for error messages.
struct ArgumentNames {
  std::string_view src = "src";
  std::string_view dst = "dst";
  std::string_view num_src = "num_src";
  std::string_view num_dst = "num_dst";
};

struct CsrOptions {
  std::optional<std::int64_t> num_src;  ///< Left out, the graph is square.
  bool wide_indices = false;            ///< I64 even where I32 would do.
};

/// With neither size the graph is square, and as large as its ids need. With one, the other is as
/// large as its own side's ids need.
struct CooOptions {
  std::optional<std::int64_t> num_src;
  std::optional<std::int64_t> num_dst;
  bool wide_indices = false;  ///< I64 even where I32 would do.
  ArgumentNames names;
};

struct GraphSizes {
  std::int64_t num_src = 0;
  std::int64_t num_dst = 0;
  std::int64_t num_edges = 0;
};

/// I32 when nodes and edges, with padding, fit in it.
DType narrowest_index_type(const GraphSizes& sizes);

/// Self loops and repeated edges count. Copies are cheap and share everything, including what is
/// built later; references stay valid while any copy lives. Every member is thread-safe and takes
/// no lock.
class Graph final : public AnyGraph {
 public:
  /// Rows are destinations and `col_idx` holds sources. Checks and copies the arrays.
  static Graph from_csr(IndexSpan row_ptr, IndexSpan col_idx, const CsrOptions& options = {},
                        const Workers& workers = {});
  /// Edge e goes from `src[e]` to `dst[e]`. Checks and copies the arrays.
  static Graph from_coo(IndexSpan src, IndexSpan dst, const CooOptions& options = {},
                        const Workers& workers = {});
  /// Both groupings of a graph in a file. Reads none of their arrays.
  static Graph from_stored(const GraphSizes& sizes, DType index_type,
                           std::shared_ptr<const StoredRows> by_dst,
                           std::shared_ptr<const StoredRows> by_src);
  /// Adopts rows that are known to be valid.
  Graph(Adjacency by_dst, std::int64_t num_src);

  [[nodiscard]] std::int64_t num(Side side) const override;
  [[nodiscard]] std::int64_t num_edges() const override;
  [[nodiscard]] DType index_type() const override;

  /// The edges grouped by their end on one side. Construction gives one grouping; the other is
  /// built on first need and kept. A stored graph has both, and checks each on first need.
  [[nodiscard]] const Adjacency& by(Side rows) const { return by(rows, {}); }
  [[nodiscard]] const Adjacency& by(Side rows, const Workers& workers) const;
  /// That grouping if it exists already, or else null.
  [[nodiscard]] const Adjacency* built(Side rows) const;
  /// That grouping as it lies in a file, or null for a graph in memory.
  [[nodiscard]] const StoredRows* stored(Side rows) const;

  /// The number of edges at each node of a side. Counted on first need, without building
  /// `by(side)`.
  [[nodiscard]] const IndexArray& degrees(Side side) const { return degrees(side, {}); }
  [[nodiscard]] const IndexArray& degrees(Side side, const Workers& workers) const;

  /// Writes the ends of each edge, in edge order, to spans of one dtype.
  void list_edges(MutableIndexSpan src, MutableIndexSpan dst, const Workers& workers = {}) const;

  /// Every edge reversed, keeping its id. Shares all arrays with this graph.
  [[nodiscard]] Graph transposed() const;

 private:
  struct Storage;

  Graph(std::shared_ptr<const Storage> storage, Side given);

  std::shared_ptr<const Storage> storage_;
  Side given_;  // whose nodes are the rows of the adjacency that construction gave
};

}  // namespace tiga
