#include "cuda/graph.h"

#include "cuda/indices.h"
#include "support/memory.h"
#include "support/text.h"

namespace tiga::cuda {
namespace {

void list(const Queue& queue, const Adjacency& adjacency, const Indices& rows,
          const Indices& neighbours) {
  queue.launch(Utility::Graph, "list_edges", queue.grid_for(adjacency.edges()), adjacency.offsets,
               adjacency.neighbours, adjacency.edge_ids, adjacency.rows(), adjacency.edges(), rows,
               neighbours);
}

/// Of the `chosen` rows.
Indices row_lengths(const Queue& queue, const Adjacency& adjacency, const Indices& chosen,
                    DType dtype) {
  Indices lengths = queue.indices(chosen.size, dtype);
  queue.launch(Utility::Graph, "row_lengths", queue.grid_for(chosen.size), adjacency.offsets,
               chosen, chosen.size, lengths);
  return lengths;
}

Indices count_occurrences(const Queue& queue, const Indices& ids, std::int64_t nodes) {
  const Indices counts = queue.indices(nodes, DType::I64);
  queue.fill(counts.data, 0, nodes * size_of(counts.dtype));
  queue.launch(Utility::Graph, "count_occurrences", queue.grid_for(ids.size), ids, ids.size,
               counts.data);
  return copy_as(queue, counts, ids.dtype);
}

std::string describe_rows(const Adjacency* adjacency) {
  if (adjacency == nullptr) return "not built yet";
  const std::int64_t indices =
      adjacency->offsets.size + adjacency->edges() + adjacency->edge_ids.size;
  return cat(adjacency->edge_ids.data == nullptr ? "in edge order" : "reordered", ", ",
             format_bytes(static_cast<double>(indices * size_of(adjacency->offsets.dtype))));
}

}  // namespace

struct Graph::Storage {
  explicit Storage(Adjacency given) : by_row(std::move(given)) {}

  Adjacency by_row;
  Lazy<Adjacency> by_column;
  Lazy<Indices> row_degrees, column_degrees;
};

Graph::Graph(Rows by_dst, std::int64_t num_src)
    : Graph(std::make_shared<const Storage>(Adjacency(std::move(by_dst), num_src)), Side::Dst) {}

Graph Graph::from_csr(const Queue& queue, const Indices& row_ptr, const Indices& col_idx,
                      const CsrOptions& options) {
  const NodeCounts nodes =
      validate_csr(DeviceIds(queue, row_ptr), DeviceIds(queue, col_idx), options);
  const DType dtype = options.wide_indices
                          ? DType::I64
                          : narrowest_index_type({nodes.num_src, nodes.num_dst, col_idx.size});
  Rows rows{copy_as(queue, row_ptr, dtype), copy_as(queue, col_idx, dtype)};
  queue.wait(kBuilding);
  return {std::move(rows), nodes.num_src};
}

Graph Graph::from_coo(const Queue& queue, const Indices& src, const Indices& dst,
                      const CooOptions& options) {
  const NodeCounts nodes = validate_coo(DeviceIds(queue, src), DeviceIds(queue, dst), options);
  const DType dtype = options.wide_indices
                          ? DType::I64
                          : narrowest_index_type({nodes.num_src, nodes.num_dst, src.size});
  return {group_edges(queue, dst, src, nodes.num_dst, dtype), nodes.num_src};
}

std::int64_t Graph::num(Side side) const {
  return side == given_ ? storage_->by_row.rows() : storage_->by_row.columns();
}
std::int64_t Graph::num_edges() const { return storage_->by_row.edges(); }
DType Graph::index_type() const { return storage_->by_row.offsets.dtype; }

const Adjacency& Graph::by(Side rows, const Queue& queue) const {
  const Adjacency& given = storage_->by_row;
  if (rows == given_) return given;
  // Through edge order, so that each new row is ordered by edge id.
  return storage_->by_column.get([&] {
    const Indices old_rows = queue.indices(num_edges(), index_type());
    const Indices new_rows = queue.indices(num_edges(), index_type());
    list(queue, given, old_rows, new_rows);
    return Adjacency(group_edges(queue, new_rows, old_rows, given.columns(), index_type()),
                     given.rows());
  });
}

const Adjacency* Graph::built(Side rows) const {
  return rows == given_ ? &storage_->by_row : storage_->by_column.peek();
}

const Indices& Graph::degrees(Side side, const Queue& queue) const {
  return (side == given_ ? storage_->row_degrees : storage_->column_degrees).get([&] {
    const Adjacency* rows = built(side);
    Indices degrees = rows != nullptr
                          ? row_lengths(queue, *rows, {.size = num(side)}, index_type())
                          : count_occurrences(queue, storage_->by_row.neighbours, num(side));
    queue.wait(kBuilding);
    return degrees;
  });
}

void Graph::list_edges(const Indices& src, const Indices& dst, const Queue& queue) const {
  const bool rows_are_dst = given_ == Side::Dst;
  list(queue, storage_->by_row, rows_are_dst ? dst : src, rows_are_dst ? src : dst);
}

std::array<Indices, 3> Graph::in_edges(const Indices& nodes, const Queue& queue) const {
  validate_destinations(DeviceIds(queue, nodes), *this);
  const Adjacency& rows = by(Side::Dst, queue);
  const Indices ends = row_lengths(queue, rows, nodes, DType::I64);
  queue.host().prefix_sum(ends);
  const std::int64_t edges = nodes.size == 0 ? 0 : DeviceIds(queue, ends).at(nodes.size - 1);
  std::array<Indices, 3> lists;
  for (Indices& list : lists) list = queue.indices(edges, DType::I64);
  queue.launch(Utility::Graph, "select_rows", queue.grid_for(edges), rows.offsets, rows.neighbours,
               rows.edge_ids, nodes, ends, nodes.size, edges, lists[0], lists[1], lists[2]);
  return lists;
}

Graph Graph::add_self_loops(const Queue& queue) const {
  const CooOptions options = options_for_self_loops(*this);
  const std::int64_t nodes = num(Side::Dst);
  const Indices src = queue.indices(num_edges() + nodes, index_type());
  const Indices dst = queue.indices(num_edges() + nodes, index_type());
  list_edges(src, dst, queue);
  for (const Indices& ids : {src, dst}) take(queue, {}, {}, part_of(ids, num_edges(), nodes));
  return from_coo(queue, src, dst, options);
}

std::string Graph::describe() const {
  return cat("indices: ", index_type(), "\nCSR by destination: ", describe_rows(built(Side::Dst)),
             "\nCSR by source: ", describe_rows(built(Side::Src)));
}

}  // namespace tiga::cuda
