#include "graph/graph.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "graph/degrees.h"
#include "graph/group.h"
#include "graph/validate.h"
#include "support/lazy.h"

namespace tiga {
namespace {

DType choose_index_type(std::int64_t num_src, std::int64_t num_dst, std::int64_t edges, bool wide) {
  return wide ? DType::I64 : narrowest_index_type({num_src, num_dst, edges});
}

IndexArray copy_as(IndexSpan ids, DType dtype, const Workers& workers) {
  IndexBuffer copy(ids.size(), dtype);
  copy_indices(ids, copy, workers);
  return std::move(copy).freeze();
}

// It goes through edge order, since a stable sort of the positions would order each new row by the
// old rows instead of by edge id.
Adjacency transpose(const Adjacency& adjacency, std::int64_t columns, const Workers& workers) {
  const DType dtype = adjacency.offsets.dtype();
  const IndexBuffer rows(adjacency.edges, dtype);
  const IndexBuffer neighbours(adjacency.edges, dtype);
  list_edges(adjacency, rows, neighbours, workers);
  return group_edges(neighbours.view(), rows.view(), columns, dtype, workers);
}

}  // namespace

DType narrowest_index_type(const GraphSizes& sizes) {
  constexpr std::int64_t kMaxNarrow = std::numeric_limits<std::int32_t>::max() - kIndexPadding;
  const std::int64_t largest = std::max({sizes.num_src, sizes.num_dst, sizes.num_edges});
  return largest > kMaxNarrow ? DType::I64 : DType::I32;
}

/// In terms of rows and columns, so that a graph and its transpose can share it.
struct Graph::Storage {
  Storage(Adjacency given, std::int64_t num_columns)
      : by_row(std::move(given)), columns(num_columns) {}

  Adjacency by_row;  // of a stored graph, only the sizes and the dtype
  std::int64_t columns;
  std::shared_ptr<const StoredRows> stored_by_row;
  std::shared_ptr<const StoredRows> stored_by_column;
  Lazy<Adjacency> by_column;
  Lazy<IndexArray> row_degrees;
  Lazy<IndexArray> column_degrees;
};

Graph::Graph(std::shared_ptr<const Storage> storage, Side given)
    : storage_(std::move(storage)), given_(given) {}

Graph::Graph(Adjacency by_dst, std::int64_t num_src)
    : Graph(std::make_shared<const Storage>(std::move(by_dst), num_src), Side::Dst) {}

Graph Graph::from_csr(IndexSpan row_ptr, IndexSpan col_idx, const CsrOptions& options,
                      const Workers& workers) {
  const auto [num_src, num_dst] =
      validate_csr(HostIds(row_ptr, workers), HostIds(col_idx, workers), options);
  const DType dtype = choose_index_type(num_src, num_dst, col_idx.size(), options.wide_indices);
  return {make_adjacency(copy_as(row_ptr, dtype, workers), copy_as(col_idx, dtype, workers)),
          num_src};
}

Graph Graph::from_coo(IndexSpan src, IndexSpan dst, const CooOptions& options,
                      const Workers& workers) {
  const auto [num_src, num_dst] =
      validate_coo(HostIds(src, workers), HostIds(dst, workers), options);
  const DType dtype = choose_index_type(num_src, num_dst, src.size(), options.wide_indices);
  return {group_edges(dst, src, num_dst, dtype, workers), num_src};
}

Graph Graph::from_stored(const GraphSizes& sizes, DType index_type,
                         std::shared_ptr<const StoredRows> by_dst,
                         std::shared_ptr<const StoredRows> by_src) {
  const IndexArray none({nullptr, 0, index_type}, nullptr);
  auto storage = std::make_shared<Storage>(
      Adjacency{.rows = sizes.num_dst, .edges = sizes.num_edges, .offsets = none}, sizes.num_src);
  storage->stored_by_row = std::move(by_dst);
  storage->stored_by_column = std::move(by_src);
  return {std::move(storage), Side::Dst};
}

std::int64_t Graph::num(Side side) const {
  return side == given_ ? storage_->by_row.rows : storage_->columns;
}

std::int64_t Graph::num_edges() const { return storage_->by_row.edges; }

DType Graph::index_type() const { return storage_->by_row.offsets.dtype(); }

const Adjacency& Graph::by(Side rows, const Workers& workers) const {
  if (const StoredRows* file = stored(rows)) return file->whole(workers);
  if (rows == given_) return storage_->by_row;
  return storage_->by_column.get(
      [&] { return transpose(storage_->by_row, storage_->columns, workers); });
}

const Adjacency* Graph::built(Side rows) const {
  if (const StoredRows* file = stored(rows)) return file->whole_if_checked();
  return rows == given_ ? &storage_->by_row : storage_->by_column.peek();
}

const StoredRows* Graph::stored(Side rows) const {
  return (rows == given_ ? storage_->stored_by_row : storage_->stored_by_column).get();
}

const IndexArray& Graph::degrees(Side side, const Workers& workers) const {
  return (side == given_ ? storage_->row_degrees : storage_->column_degrees).get([&] {
    const Adjacency* rows = stored(side) != nullptr ? &stored(side)->outline(workers) : built(side);
    return rows != nullptr ? row_lengths(*rows, workers)
                           : count_occurrences(storage_->by_row.neighbours, num(side), workers);
  });
}

void Graph::list_edges(MutableIndexSpan src, MutableIndexSpan dst, const Workers& workers) const {
  const bool rows_are_dst = given_ == Side::Dst;
  tiga::list_edges(by(given_, workers), rows_are_dst ? dst : src, rows_are_dst ? src : dst,
                   workers);
}

Graph Graph::transposed() const { return {storage_, opposite(given_)}; }

}  // namespace tiga
