#include "graph/batch.h"

#include <string_view>

#include "support/error.h"
#include "support/memory.h"

namespace tiga {
namespace {

/// A member needs an offset, a count and a row of a readout.
constexpr std::int64_t kMinMemberBytes = 24;

/// The ends of edges, in edge order.
struct EdgeList {
  explicit EdgeList(std::int64_t edges) : src(edges, DType::I64), dst(edges, DType::I64) {}
  EdgeList(const Graph& graph, const Workers& workers) : EdgeList(graph.num_edges()) {
    graph.list_edges(src, dst, workers);
  }

  IndexBuffer src;
  IndexBuffer dst;
};

std::span<std::int64_t> part(const IndexBuffer& ids, std::int64_t first, std::int64_t size) {
  return {ids.as<std::int64_t>() + first, static_cast<std::size_t>(size)};
}

void require_entries(std::string_view name, IndexSpan ids, std::int64_t items,
                     std::string_view unit) {
  if (ids.size() != items) {
    fail(ErrorKind::Value, name, " has ", ids.size(), " entries, but the graph has ", items, " ",
         unit, "; name the member of each");
  }
}

std::int64_t count_members(const Membership& members) {
  std::int64_t largest = -1;
  for (std::int64_t node = 0; node < members.of_nodes.size(); ++node) {
    const std::int64_t member = members.of_nodes[node];
    const auto entry = [&] { return cat("ver_subgraph_idx[", node, "] is ", member); };
    if (member < 0) fail(ErrorKind::Value, entry(), "; number the members from 0");
    if (member <= largest) continue;
    if (members.count && member >= *members.count) {
      fail(ErrorKind::Value, entry(), ", but graph_mask has ", *members.count,
           " entries; give it one for each member");
    }
    if (!fits_in_memory(member, kMinMemberBytes)) {
      require_memory(member, kMinMemberBytes, cat(entry(), ", and a batch of so many members"),
                     "number the members from 0");
    }
    largest = member;
  }
  return members.count.value_or(largest + 1);
}

std::int64_t validate(const Graph& graph, const EdgeList& edges, const Membership& members,
                      const Workers& workers) {
  invariant(graph.num(Side::Src) == graph.num(Side::Dst), "a batch is square");
  require_entries("ver_subgraph_idx", members.of_nodes, graph.num(Side::Dst), "nodes");
  if (members.of_edges) {
    require_entries("edge_subgraph_idx", *members.of_edges, graph.num_edges(), "edges");
  }
  const std::int64_t count = count_members(members);
  for (std::int64_t edge = 0; edge < graph.num_edges(); ++edge) {
    if (edge % kIndexGrain == 0) workers.poll();
    const std::int64_t src = edges.src[edge];
    const std::int64_t dst = edges.dst[edge];
    const std::int64_t member = members.of_nodes[dst];
    if (members.of_nodes[src] != member) {
      fail(ErrorKind::Value, "edge ", edge, " goes from node ", src, " of member ",
           members.of_nodes[src], " to node ", dst, " of member ", member,
           ", but no edge may join two members; correct the edge or ver_subgraph_idx");
    }
    if (members.of_edges && (*members.of_edges)[edge] != member) {
      fail(ErrorKind::Value, "edge_subgraph_idx[", edge, "] is ", (*members.of_edges)[edge],
           ", but that edge joins the nodes ", src, " and ", dst, " of member ", member,
           "; correct it, or leave edge_subgraph_idx out");
    }
  }
  return count;
}

}  // namespace

Graph side_by_side(std::span<const Graph> graphs, const Workers& workers) {
  std::int64_t total = 0;
  for (const Graph& graph : graphs) total += graph.num_edges();
  const EdgeList edges(total);
  std::int64_t first_edge = 0;
  std::int64_t num_src = 0;
  std::int64_t num_dst = 0;
  bool wide = false;
  for (const Graph& graph : graphs) {
    const std::span src = part(edges.src, first_edge, graph.num_edges());
    const std::span dst = part(edges.dst, first_edge, graph.num_edges());
    graph.list_edges(src, dst, workers);
    for (std::int64_t& id : src) id += num_src;
    for (std::int64_t& id : dst) id += num_dst;
    first_edge += graph.num_edges();
    num_src += graph.num(Side::Src);
    num_dst += graph.num(Side::Dst);
    wide = wide || graph.index_type() == DType::I64;
  }
  return Graph::from_coo(edges.src.view(), edges.dst.view(),
                         {.num_src = num_src, .num_dst = num_dst, .wide_indices = wide}, workers);
}

std::int64_t validate_members(const Graph& graph, const Membership& members,
                              const Workers& workers) {
  return validate(graph, {graph, workers}, members, workers);
}

std::vector<Graph> split(const Graph& graph, const Membership& members, const Workers& workers) {
  struct Part {
    std::int64_t nodes = 0;
    std::vector<std::int64_t> src;
    std::vector<std::int64_t> dst;
  };
  const EdgeList edges(graph, workers);
  std::vector<Part> parts(validate(graph, edges, members, workers));
  std::vector<std::int64_t> local_ids(members.of_nodes.size());
  for (std::int64_t node = 0; node < members.of_nodes.size(); ++node) {
    local_ids[node] = parts[members.of_nodes[node]].nodes++;
  }
  for (std::int64_t edge = 0; edge < graph.num_edges(); ++edge) {
    if (edge % kIndexGrain == 0) workers.poll();
    Part& owner = parts[members.of_nodes[edges.dst[edge]]];
    owner.src.push_back(local_ids[edges.src[edge]]);
    owner.dst.push_back(local_ids[edges.dst[edge]]);
  }
  std::vector<Graph> graphs;
  graphs.reserve(parts.size());
  for (const Part& one : parts) {
    graphs.push_back(Graph::from_coo(std::span(one.src), std::span(one.dst),
                                     {.num_src = one.nodes, .num_dst = one.nodes}, workers));
  }
  return graphs;
}

}  // namespace tiga
