// Joining, splitting and comparing graphs.
#include "graph/batch.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <tuple>
#include <vector>

#include "bindings.h"
#include "graph/compare.h"
#include "ids.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace tiga::python {
namespace {

using Difference = std::tuple<std::int64_t, std::int64_t, std::int64_t, std::int64_t>;

Graph join_graphs(const std::vector<Graph>& graphs, int threads) {
  return without_gil(threads,
                     [&](const Workers& workers) { return side_by_side(graphs, workers); });
}

std::int64_t check_members(const Graph& graph, const IdsIn& of_nodes,
                           const std::optional<IdsIn>& of_edges, std::optional<std::int64_t> count,
                           int threads) {
  Membership members{.of_nodes = to_span(of_nodes), .count = count};
  if (of_edges) members.of_edges = to_span(*of_edges);
  return without_gil(
      threads, [&](const Workers& workers) { return validate_members(graph, members, workers); });
}

std::vector<Graph> split_graph(const Graph& graph, const IdsIn& of_nodes, std::int64_t count,
                               int threads) {
  return without_gil(threads, [&](const Workers& workers) {
    return split(graph, {.of_nodes = to_span(of_nodes), .count = count}, workers);
  });
}

std::optional<Difference> compare(const Graph& left, const Graph& right, int threads) {
  const std::optional<EdgeDifference> found = without_gil(
      threads, [&](const Workers& workers) { return first_difference(left, right, workers); });
  if (!found) return std::nullopt;
  return Difference{found->src, found->dst, found->in_left, found->in_right};
}

}  // namespace

void bind_batch(nb::module_& module) {
  module.def("join", join_graphs, "graphs"_a, "threads"_a);
  module.def("validate_members", check_members, "graph"_a, "of_nodes"_a, "of_edges"_a.none(),
             "count"_a.none(), "threads"_a);
  module.def("split", split_graph, "graph"_a, "of_nodes"_a, "count"_a, "threads"_a);
  module.def("first_difference", compare, "left"_a, "right"_a, "threads"_a);
}

}  // namespace tiga::python
