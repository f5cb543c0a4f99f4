#include "graph/partition.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/group.h"
#include "support/error.h"
#include "support/memory.h"

namespace tiga {
namespace {

using Ids = std::vector<std::int64_t>;

constexpr std::int64_t kTaskNodes = 4096;

/// The last of the ranges that start at or before `id`, which is the one that holds it.
std::int64_t range_of(const Ids& starts, std::int64_t id) {
  return std::ranges::upper_bound(starts, id) - starts.begin() - 1;
}

/// Calls `use(type, first, end)` for each run of a row's positions whose edges have one type.
template <typename Use>
void for_each_run(const Adjacency& rows, std::int64_t row, const Ids& type_starts, const Use& use) {
  const std::int64_t end = rows.offsets[row + 1];
  if (type_starts.size() == 2) return use(0, rows.offsets[row], end);
  for (std::int64_t first = rows.offsets[row]; first < end;) {
    const std::int64_t type = range_of(type_starts, rows.edge_id(first));
    std::int64_t last = end;
    if (rows.edge_id(end - 1) >= type_starts[type + 1]) {
      for (last = first; rows.edge_id(last) < type_starts[type + 1];) ++last;
    }
    use(type, first, last);
    first = last;
  }
}

/// The original nodes in rows: two for each part and type, the second for those with a cut in-edge.
Adjacency group_nodes(const Adjacency& rows, std::span<const std::int64_t> owners,
                      std::int64_t parts, const Ids& type_starts, const Workers& workers) {
  const std::int64_t types = std::ssize(type_starts) - 1;
  const IndexBuffer keys(rows.rows, DType::I64);
  const IndexBuffer nodes(rows.rows, DType::I64);
  parallel_ranges(rows.rows, kTaskNodes, workers, [&](std::int64_t first, std::int64_t end) {
    rows.neighbours.visit([&](const auto* sources) {
      for (std::int64_t node = first; node < end; ++node) {
        const bool waits =
            std::any_of(sources + rows.offsets[node], sources + rows.offsets[node + 1],
                        [&](std::int64_t source) { return owners[source] != owners[node]; });
        const std::int64_t block = owners[node] * types + range_of(type_starts, node);
        keys.as<std::int64_t>()[node] = 2 * block + (waits ? 1 : 0);
        nodes.as<std::int64_t>()[node] = node;
      }
    });
  });
  return group_edges(keys.view(), nodes.view(), 2 * parts * types, DType::I64, workers);
}

/// The range [first, first + count), and then `others`.
IndexArray range_and(std::int64_t first, std::int64_t count, const Ids& others, DType dtype) {
  IndexBuffer ids(count + std::ssize(others), dtype);
  ids.visit([&]<typename Index>(Index* out) {
    std::iota(out, out + count, static_cast<Index>(first));
    std::ranges::copy(others, out + count);
  });
  return std::move(ids).freeze();
}

}  // namespace

Partition::Partition(const Graph& graph, std::span<const std::int64_t> owners, std::int64_t parts,
                     const TypeRanges& types, std::int64_t hops, const Workers& workers)
    : parts_(parts), hops_(hops), entering_(parts), leaving_(parts) {
  const std::int64_t nodes = graph.num(Side::Dst);
  invariant(graph.num(Side::Src) == nodes && std::ssize(owners) == nodes &&
                types.node_starts.back() == nodes && types.edge_starts.back() == graph.num_edges(),
            "each node of a square graph has an owner and a type, and each edge a type");
  invariant(std::ranges::all_of(owners, [&](auto owner) { return 0 <= owner && owner < parts; }),
            "an owner is one of the parts");
  require_memory(parts * std::ssize(types.edge_starts), 2 * sizeof(std::int64_t),
                 "a range for each part and type", "use fewer parts");
  const Adjacency& rows = graph.by(Side::Dst, workers);
  if (narrowest_index_type({nodes, nodes, rows.edges}) == DType::I32) {
    number<std::int32_t>(rows, owners, types, workers);
  } else {
    number<std::int64_t>(rows, owners, types, workers);
  }
  if (hops > 1) by_dst_ = group_edges(dst_, src_, nodes, src_.dtype(), workers);
}

std::int64_t Partition::cut() const {
  return std::transform_reduce(leaving_.begin(), leaving_.end(), std::int64_t{0}, std::plus(),
                               [](const Ids& edges) { return std::ssize(edges); });
}

Part Partition::part(std::int64_t index, const Workers& workers) const {
  invariant(0 <= index && index < parts_, "a part is one of the partition's");
  return src_.dtype() == DType::I32 ? extract<std::int32_t>(index, workers)
                                    : extract<std::int64_t>(index, workers);
}

Partition::Range Partition::owned(const Ids& starts, std::int64_t part) const {
  const std::int64_t types = (std::ssize(starts) - 1) / parts_;
  return {starts[part * types], starts[(part + 1) * types]};
}

template <typename Index>
void Partition::number(const Adjacency& rows, std::span<const std::int64_t> owners,
                       const TypeRanges& types, const Workers& workers) {
  constexpr DType kIndex = sizeof(Index) == 4 ? DType::I32 : DType::I64;
  const Adjacency groups = group_nodes(rows, owners, parts_, types.node_starts, workers);
  for (std::int64_t row = 0; row <= groups.rows; row += 2) {
    node_starts_.push_back(groups.offsets[row]);
  }
  original_nodes_ = groups.neighbours;
  const auto* original = original_nodes_.as<std::int64_t>();

  const std::int64_t edge_types = std::ssize(types.edge_starts) - 1;
  const IndexBuffer renamed(rows.rows, kIndex);
  edge_starts_.assign(parts_ * edge_types + 1, 0);
  parallel_for(parts_, workers, [&](std::int64_t part, int /*worker*/) {
    const Range nodes = owned(node_starts_, part);
    Ids counts(edge_types);
    for (std::int64_t node = nodes.first; node < nodes.end; ++node) {
      renamed.as<Index>()[original[node]] = node;
      for_each_run(rows, original[node], types.edge_starts,
                   [&](auto type, auto first, auto end) { counts[type] += end - first; });
    }
    std::ranges::copy(counts, edge_starts_.begin() + part * edge_types + 1);
  });
  std::partial_sum(edge_starts_.begin(), edge_starts_.end(), edge_starts_.begin());

  IndexBuffer src(rows.edges, kIndex);
  IndexBuffer dst(rows.edges, kIndex);
  IndexBuffer edges(rows.edges, kIndex);
  parallel_for(parts_, workers, [&](std::int64_t part, int /*worker*/) {
    const Range nodes = owned(node_starts_, part);
    const auto starts = edge_starts_.begin() + part * edge_types;
    Ids next(starts, starts + edge_types);
    Ids entering;
    for (std::int64_t node = nodes.first; node < nodes.end; ++node) {
      for_each_run(rows, original[node], types.edge_starts, [&](auto type, auto first, auto end) {
        std::int64_t edge = std::exchange(next[type], next[type] + end - first);
        for (std::int64_t at = first; at < end; ++at, ++edge) {
          const Index source = renamed.as<Index>()[rows.neighbours[at]];
          src.as<Index>()[edge] = source;
          dst.as<Index>()[edge] = node;
          edges.as<Index>()[edge] = rows.edge_id(at);
          if (!nodes.holds(source)) entering.push_back(edge);
        }
      });
    }
    if (edge_types > 1) std::ranges::sort(entering);
    entering_[part] = std::move(entering);
  });
  for (const Ids& entering : entering_) {
    workers.poll();
    for (const std::int64_t edge : entering) {
      leaving_[owners[original[src.as<Index>()[edge]]]].push_back(edge);
    }
  }
  src_ = std::move(src).freeze();
  dst_ = std::move(dst).freeze();
  original_edges_ = std::move(edges).freeze();
}

template <typename Index>
Part Partition::extract(std::int64_t index, const Workers& workers) const {
  const Range nodes = owned(node_starts_, index);
  const Range edges = owned(edge_starts_, index);
  const Index* src = src_.as<Index>();
  const Index* dst = dst_.as<Index>();

  Ids halo;
  std::vector<bool> seen(original_nodes_.size());
  const auto reach = [&](std::span<const std::int64_t> along, const Index* ends) {
    const std::int64_t before = std::ssize(halo);
    for (const std::int64_t edge : along) {
      if (nodes.holds(ends[edge]) || seen[ends[edge]]) continue;
      seen[ends[edge]] = true;
      halo.push_back(ends[edge]);
    }
    std::sort(halo.begin() + before, halo.end());
  };
  reach(entering_[index], src);
  Ids farther;
  for (std::int64_t hop = 1, done = 0; hop < hops_ && done < std::ssize(halo); ++hop) {
    workers.poll();
    const std::size_t before = farther.size();
    for (; done < std::ssize(halo); ++done) {
      const std::int64_t end = by_dst_.offsets[halo[done] + 1];
      for (std::int64_t at = by_dst_.offsets[halo[done]]; at < end; ++at) {
        farther.push_back(by_dst_.edge_id(at));
      }
    }
    reach(std::span(farther).subspan(before), src);
  }
  reach(leaving_[index], dst);
  std::ranges::sort(farther);
  Ids others;
  std::ranges::set_union(farther, leaving_[index], std::back_inserter(others));

  // Only the halo's entries are written or read, so few of its pages ever exist.
  const IndexBuffer places(original_nodes_.size(), src_.dtype());
  for (std::int64_t at = 0; at < std::ssize(halo); ++at) {
    places.as<Index>()[halo[at]] = nodes.size() + at;
  }
  const IndexArray ids = range_and(edges.first, edges.size(), others, src_.dtype());
  const auto localise = [&](const Index* ends) {
    IndexBuffer local(ids.size(), src_.dtype());
    const auto place = [nodes, far = places.as<Index>()](Index node) -> Index {
      return nodes.holds(node) ? node - nodes.first : far[node];
    };
    Index* out = local.as<Index>();
    parallel_ranges(edges.size(), kIndexGrain, workers, [&](std::int64_t first, std::int64_t end) {
      std::transform(ends + edges.first + first, ends + edges.first + end, out + first, place);
    });
    std::ranges::transform(others, out + edges.size(),
                           [&](std::int64_t edge) { return place(ends[edge]); });
    return local;
  };
  const std::int64_t size = nodes.size() + std::ssize(halo);
  return {Graph::from_coo(localise(src).view(), localise(dst).view(),
                          {.num_src = size, .num_dst = size}, workers),
          range_and(nodes.first, nodes.size(), halo, DType::I64), ids};
}

}  // namespace tiga
