// Who may send to whom.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "tiga/array.h"
#include "tiga/handle.h"

namespace tiga::v1 {

/// An immutable, validated topology. Self loops and repeated edges count. Ids are given as int32 or
/// int64, and are copied. Copies of a graph are cheap, and any number of threads may use one.
class Graph : public api::Handle<api::Topology> {
 public:
  using Count = std::optional<std::int64_t>;
  using Handle::Handle;

  /// Rows are destinations, and `col_idx` holds sources. Without `num_src` the graph is square.
  static Graph from_csr(const Array& row_ptr, const Array& col_idx, Count num_src = {});
  /// Edge fields stay in the order given here. With neither size the graph is square, and as large
  /// as its ids need. With one, the other is as large as its own side's ids need.
  static Graph from_coo(const Array& src, const Array& dst, Count num_src = {}, Count num_dst = {});

  // These four store no edges.

  /// Each node of a row-major grid receives from its coordinates plus each offset, in that order.
  /// `periodic` has a flag for each axis, or one for all. `edge["offset"]` is an edge's offset.
  static Graph stencil(const std::vector<std::int64_t>& dims,
                       const std::vector<std::vector<std::int64_t>>& offsets,
                       const std::vector<bool>& periodic = {});
  /// All pairs. Without `num_dst` the graph is square.
  static Graph dense(std::int64_t num_src, Count num_dst = {});
  /// The pairs with source <= destination.
  static Graph triangular(std::int64_t num_entities);
  /// One of those two for each packed sequence, given 0 and the running totals of their lengths.
  static Graph cu_seqlens(const Array& cu_seqlens, bool causal = true);

  /// Maps a file that Python's `tg.save` wrote. The topology is checked before its first use;
  /// `verify` checks all of the file at once. An unreadable path is a `filesystem_error`.
  static Graph load(const std::filesystem::path& path, bool verify = false);

  [[nodiscard]] std::int64_t num_src() const;
  [[nodiscard]] std::int64_t num_dst() const;
  [[nodiscard]] std::int64_t num_edges() const;
  /// Every edge reversed, in the same order, and with no stored fields.
  [[nodiscard]] Graph transpose() const;

  /// The stored fields of a loaded graph, by Python's names for their dicts. Each is a view of the
  /// file, and keeps it mapped.
  [[nodiscard]] Array ndata(std::string_view name) const;
  [[nodiscard]] Array srcdata(std::string_view name) const;
  [[nodiscard]] Array dstdata(std::string_view name) const;
  [[nodiscard]] Array edata(std::string_view name) const;
  [[nodiscard]] Array gdata(std::string_view name) const;
};

}  // namespace tiga::v1
