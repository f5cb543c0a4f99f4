#include "cuda/adjacency.h"

#include <bit>

#include "cuda/abi.h"
#include "cuda/indices.h"
#include "support/arithmetic.h"

namespace tiga::cuda {
namespace {

Works cut_works(const Queue& queue, const Adjacency& adjacency, std::int64_t span,
                bool whole_rows) {
  const std::int64_t count = ceil_div(adjacency.rows() + adjacency.edges(), span);
  if (count == 0) return {};
  const auto launch = [&](const char* name, const auto&... rest) {
    queue.launch(Utility::Graph, name, queue.grid_for(count), adjacency.offsets, adjacency.rows(),
                 std::countr_zero<std::uint64_t>(span), whole_rows, count, rest...);
  };
  const Indices marks = queue.indices(2 * count, DType::I64);
  const Indices widest = queue.indices(1, DType::I64);
  queue.fill(widest.data, 0, sizeof(std::int64_t));
  launch("mark_pieces", marks, widest.data);
  queue.host().prefix_sum(marks);

  const DeviceIds totals(queue, marks);
  Works works{
      .count = count, .pieces = totals.at(count - 1), .widest = DeviceIds(queue, widest).at(0)};
  if (works.pieces > 0) works.long_rows = totals.at((2 * count) - 1) - works.pieces;
  works.records = queue.indices((count + works.long_rows) * kWorkFields, adjacency.offsets.dtype);
  launch("list_works", marks, works.records);
  queue.wait(kBuilding);
  return works;
}

}  // namespace

Rows group_edges(const Queue& queue, const Indices& keys, const Indices& neighbours,
                 std::int64_t rows, DType index_type) {
  Indices order;
  if (DeviceIds(queue, keys).first_drop() < keys.size)
    order = queue.host().sorted_order(copy_as(queue, keys, index_type));
  Rows grouped{queue.indices(rows + 1, index_type), queue.indices(keys.size, index_type)};
  queue.launch(Utility::Graph, "find_offsets", queue.grid_for(rows + 1), keys, order, keys.size,
               rows, grouped.offsets);
  take(queue, neighbours, order, grouped.neighbours);
  if (order.data != nullptr && neighbours.data != nullptr)
    grouped.edge_ids = copy_as(queue, order, index_type);
  queue.wait(kBuilding);
  return grouped;
}

const Works& Adjacency::works(const Queue& queue, std::int64_t span, bool whole_rows) const {
  return cuts_->at(whole_rows ? 1 : 0).at(std::countr_zero<std::uint64_t>(span)).get([&] {
    return cut_works(queue, *this, span, whole_rows);
  });
}

const Rows& Adjacency::positions(const Queue& queue) const {
  return positions_->get(
      [&] { return group_edges(queue, neighbours, {}, columns_, offsets.dtype); });
}

}  // namespace tiga::cuda
