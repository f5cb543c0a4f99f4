// Graphs. Ids come in by address, and go out as fresh int64 tensors.
#include "graph/graph.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include <array>
#include <optional>
#include <string>
#include <tuple>

#include "bindings.h"
#include "graph/describe.h"
#include "graph/edges.h"
#include "ids.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace tiga::python {
namespace {

Graph from_csr(const IdsIn& row_ptr, const IdsIn& col_idx, Count num_src, bool wide) {
  return without_gil([&](const Workers& workers) {
    return Graph::from_csr(to_span(row_ptr), to_span(col_idx),
                           {.num_src = num_src, .wide_indices = wide}, workers);
  });
}

Graph from_coo(const IdsIn& src, const IdsIn& dst, Count num_src, Count num_dst,
               const std::array<std::string, 4>& names, bool wide) {
  const CooOptions options = coo_options(num_src, num_dst, names, wide);
  return without_gil([&](const Workers& workers) {
    return Graph::from_coo(to_span(src), to_span(dst), options, workers);
  });
}

std::tuple<Tensor, Tensor> edges(const Graph& graph) {
  const IndexBuffer src(graph.num_edges(), DType::I64);
  const IndexBuffer dst(graph.num_edges(), DType::I64);
  without_gil([&](const Workers& workers) { graph.list_edges(src, dst, workers); });
  return {to_tensor(src), to_tensor(dst)};
}

std::tuple<Tensor, Tensor> csr(const Graph& graph) {
  const auto [offsets, neighbours] = without_gil([&](const Workers& workers) {
    const Adjacency& adjacency = graph.by(Side::Dst, workers);
    return std::tuple(widen(adjacency.offsets, workers), widen(adjacency.neighbours, workers));
  });
  return {to_tensor(offsets), to_tensor(neighbours)};
}

Tensor csr_edge_ids(const Graph& graph) {
  const IndexBuffer ids(graph.num_edges(), DType::I64);
  without_gil(
      [&](const Workers& workers) { list_edge_ids(graph.by(Side::Dst, workers), ids, workers); });
  return to_tensor(ids);
}

template <Side kSide>
Tensor degrees(const Graph& graph) {
  return to_tensor(without_gil(
      [&](const Workers& workers) { return widen(graph.degrees(kSide, workers), workers); }));
}

std::tuple<Tensor, Tensor, Tensor> select_in_edges(const Graph& graph, const IdsIn& nodes) {
  const EdgeSelection selection =
      without_gil([&](const Workers& workers) { return in_edges(graph, to_span(nodes), workers); });
  return {to_tensor(selection.src), to_tensor(selection.dst), to_tensor(selection.edge_ids)};
}

Graph with_self_loops(const Graph& graph) {
  return without_gil([&](const Workers& workers) { return add_self_loops(graph, workers); });
}

}  // namespace

void bind_graph(nb::module_& module) {
  nb::class_<AnyGraph>(module, "AnyGraph", "An immutable topology.")
      .def_prop_ro("num_src", [](const AnyGraph& graph) { return graph.num(Side::Src); })
      .def_prop_ro("num_dst", [](const AnyGraph& graph) { return graph.num(Side::Dst); })
      .def_prop_ro("num_edges", &AnyGraph::num_edges)
      .def_prop_ro("index_type", &AnyGraph::index_type);
  nb::class_<Graph, AnyGraph>(module, "Graph", "One in the CPU's memory.")
      .def_static("from_csr", from_csr, "row_ptr"_a, "col_idx"_a, "num_src"_a.none(), "wide"_a)
      .def_static("from_coo", from_coo, "src"_a, "dst"_a, "num_src"_a.none(), "num_dst"_a.none(),
                  "names"_a, "wide"_a)
      .def("edges", edges)
      .def("csr", csr)
      .def("csr_edge_ids", csr_edge_ids)
      .def("in_degree", degrees<Side::Dst>)
      .def("out_degree", degrees<Side::Src>)
      .def("in_edges", select_in_edges, "nodes"_a)
      .def("add_self_loops", with_self_loops)
      .def("transposed", &Graph::transposed)
      .def("describe", [](const Graph& graph) { return describe(graph); })
      .def(
          "__deepcopy__", [](const Graph& graph, const nb::object& /*memo*/) { return graph; },
          "memo"_a);
}

}  // namespace tiga::python
