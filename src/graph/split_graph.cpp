#include "graph/split_graph.h"

#include <algorithm>
#include <numeric>

#include "support/error.h"

namespace tiga {
namespace {

using Ids = std::vector<std::int64_t>;
using IdView = std::span<const std::int64_t>;

IndexArray to_array(IdView ids, DType dtype) {
  IndexBuffer buffer(std::ssize(ids), dtype);
  copy_indices(ids, buffer, {});
  return std::move(buffer).freeze();
}

/// The sources that other ranks own, once for each edge, rising.
Ids foreign_sources(IdView src, const Ownership& ownership) {
  Ids foreign;
  std::ranges::copy_if(src, std::back_inserter(foreign),
                       [&](std::int64_t node) { return !ownership.owns(node); });
  std::ranges::sort(foreign);
  if (!foreign.empty() && (foreign.front() < 0 || foreign.back() >= ownership.starts.back())) {
    fail(ErrorKind::Value, "an edge of part ", ownership.rank, " comes from node ",
         foreign.front() < 0 ? foreign.front() : foreign.back(), ", but the graph has ",
         ownership.starts.back(), " nodes; partition the graph again");
  }
  return foreign;
}

Ids distinct(Ids ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

std::int64_t place_in(const Ids& sorted, std::int64_t id) {
  return std::ranges::lower_bound(sorted, id) - sorted.begin();
}

/// Some of a part's edges, in rising order of their ids.
struct Edges {
  Ids copies, owned, ids;
};

/// The edges by `rows`, counted from `first`.
Adjacency group(const Edges& edges, Side rows, std::int64_t first, std::int64_t count,
                std::int64_t columns, DType dtype, const Workers& workers) {
  Ids keys = rows == Side::Dst ? edges.owned : edges.copies;
  for (std::int64_t& key : keys) key -= first;
  const Graph graph = Graph::from_coo(IdView(rows == Side::Dst ? edges.copies : edges.owned),
                                      IdView(keys), {columns, count, dtype == DType::I64}, workers);
  Adjacency adjacency = graph.by(Side::Dst, workers);
  if (edges.ids.empty() || edges.ids.back() + 1 == std::ssize(edges.ids)) return adjacency;
  for (std::int64_t position = 0; position < adjacency.edges; ++position)
    keys[position] = edges.ids[adjacency.edge_id(position)];
  adjacency.edge_ids = to_array(keys, dtype);
  return adjacency;
}

SplitGraph::Half make_half(const Edges& edges, std::int64_t first_row, std::int64_t end_row,
                           std::int64_t copies, DType dtype, const Workers& workers) {
  Ids degrees(copies);
  for (const std::int64_t copy : edges.copies) ++degrees[copy];
  return {first_row,
          {group(edges, Side::Dst, first_row, end_row - first_row, copies, dtype, workers)},
          {group(edges, Side::Src, 0, copies, end_row, dtype, workers)},
          {to_array(degrees, dtype)}};
}

void require_owned(const Ownership& ownership, std::int64_t node, std::string_view subject) {
  if (ownership.owns(node)) return;
  fail(ErrorKind::Value, subject, " node ", node, ", which part ", ownership.rank,
       " does not own; partition the graph again");
}

}  // namespace

Halo halo_of(IdView src, const Ownership& ownership) {
  Halo halo{.counts = Ids(ownership.starts.size() - 1)};
  std::size_t owner = 0;
  std::int64_t last = -1;
  for (const std::int64_t node : foreign_sources(src, ownership)) {
    if (std::exchange(last, node) != node) {
      while (node >= ownership.starts[owner + 1]) ++owner;
      halo.nodes.push_back(node - ownership.starts[owner]);
      halo.uses.push_back(0);
      ++halo.counts[owner];
    }
    ++halo.uses.back();
  }
  return halo;
}

SplitGraph::SplitGraph(IdView src, IdView dst, Ownership ownership, const Halo& asked,
                       DType index_type, std::shared_ptr<const Transport> transport,
                       const Workers& workers)
    : ownership_(std::move(ownership)),
      index_type_(index_type),
      transport_(std::move(transport)),
      halo_(distinct(foreign_sources(src, ownership_))),
      shared_{to_array(asked.nodes, index_type)},
      shared_counts_(asked.counts),
      halo_counts_(halo_of(src, ownership_).counts) {
  const std::int64_t first = ownership_.first();
  const std::int64_t owned = ownership_.size();
  Ids in_degrees(owned);
  Ids out_degrees(owned);
  std::int64_t interior = owned;
  for (std::size_t edge = 0; edge < src.size(); ++edge) {
    require_owned(ownership_, dst[edge], "an owned edge goes to");
    ++in_degrees[dst[edge] - first];
    if (ownership_.owns(src[edge])) {
      ++out_degrees[src[edge] - first];
    } else {
      interior = std::min(interior, dst[edge] - first);
    }
  }
  for (std::size_t i = 0; i < asked.nodes.size(); ++i) {
    require_owned(ownership_, first + asked.nodes[i], "another rank asks for");
    out_degrees[asked.nodes[i]] += asked.uses[i];
  }
  in_degrees_ = {to_array(in_degrees, index_type)};
  out_degrees_ = {to_array(out_degrees, index_type)};

  std::array<Edges, 2> edges;
  Ids near;
  for (std::int64_t edge = 0; edge < std::ssize(src); ++edge) {
    const bool on_border = dst[edge] - first >= interior;
    Edges& half = edges.at(on_border ? kBorder : kInterior);
    half.copies.push_back(src[edge] - first);
    half.owned.push_back(dst[edge] - first);
    half.ids.push_back(edge);
    if (on_border && ownership_.owns(src[edge])) near.push_back(src[edge] - first);
  }
  near = distinct(std::move(near));
  near_ = {to_array(near, index_type)};
  for (std::int64_t& copy : edges[kBorder].copies) {
    copy = ownership_.owns(first + copy) ? place_in(near, copy)
                                         : std::ssize(near) + place_in(halo_, first + copy);
  }
  halves_ = {make_half(edges[kInterior], 0, interior, owned, index_type, workers),
             make_half(edges[kBorder], interior, owned, std::ssize(near) + num_halo(), index_type,
                       workers)};
}

std::int64_t SplitGraph::num(Side side) const {
  return ownership_.size() + (side == Side::Src ? halves_[kBorder].by_src.original.rows : 0);
}

std::int64_t SplitGraph::num_edges() const {
  return halves_[kInterior].by_dst.original.edges + halves_[kBorder].by_dst.original.edges;
}

void SplitGraph::list_edges(std::span<std::int64_t> src, std::span<std::int64_t> dst) const {
  const IndexArray& near = near_.original;
  const auto node_of = [&](std::size_t half, std::int64_t copy) {
    if (half == kBorder && copy >= near.size()) return halo_[copy - near.size()];
    return ownership_.first() + (half == kBorder ? near[copy] : copy);
  };
  for (const std::size_t half : {kInterior, kBorder}) {
    const Adjacency& rows = halves_.at(half).by_dst.original;
    for (std::int64_t row = 0; row < rows.rows; ++row) {
      for (std::int64_t at = rows.offsets[row]; at < rows.offsets[row + 1]; ++at) {
        src[rows.edge_id(at)] = node_of(half, rows.neighbours[at]);
        dst[rows.edge_id(at)] = ownership_.first() + halves_.at(half).first_row + row;
      }
    }
  }
}

std::string SplitGraph::describe() const {
  const auto peers = [](const Ids& counts) {
    return std::ssize(counts) - std::ranges::count(counts, 0);
  };
  return cat("part ", ownership_.rank, " of ", halo_counts_.size(), ": ", ownership_.size(),
             " owned nodes, of which the first ", halves_[kBorder].first_row,
             " are computed while the halo travels\nan exchange receives ", num_halo(),
             " rows from ", peers(halo_counts_), " ranks, and sends ", shared_.original.size(),
             " to ", peers(shared_counts_));
}

}  // namespace tiga
