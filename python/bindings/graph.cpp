// Graphs. Ids come in by address, and go out as fresh int64 NumPy arrays that torch then adopts.
#include "graph/graph.h"

#include <nanobind/ndarray.h>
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

using IdsOut = nb::ndarray<nb::numpy, std::int64_t, nb::ndim<1>>;
using Count = std::optional<std::int64_t>;

IdsOut to_numpy(const IndexBuffer& ids) {
  const nb::capsule owner(new IndexBuffer(ids),
                          [](void* held) noexcept { delete static_cast<IndexBuffer*>(held); });
  return {ids.data(), {static_cast<std::size_t>(ids.size())}, owner};
}

IndexBuffer widen(IndexSpan ids, const Workers& workers) {
  IndexBuffer copy(ids.size(), DType::I64);
  copy_indices(ids, copy, workers);
  return copy;
}

Graph from_csr(const IdsIn& row_ptr, const IdsIn& col_idx, Count num_src, bool wide, int threads) {
  return without_gil(threads, [&](const Workers& workers) {
    return Graph::from_csr(to_span(row_ptr), to_span(col_idx),
                           {.num_src = num_src, .wide_indices = wide}, workers);
  });
}

Graph from_coo(const IdsIn& src, const IdsIn& dst, Count num_src, Count num_dst,
               const std::array<std::string, 4>& names, bool wide, int threads) {
  const CooOptions options{
      .num_src = num_src,
      .num_dst = num_dst,
      .wide_indices = wide,
      .names = {.src = names[0], .dst = names[1], .num_src = names[2], .num_dst = names[3]}};
  return without_gil(threads, [&](const Workers& workers) {
    return Graph::from_coo(to_span(src), to_span(dst), options, workers);
  });
}

std::tuple<IdsOut, IdsOut> edges(const Graph& graph, int threads) {
  const IndexBuffer src(graph.num_edges(), DType::I64);
  const IndexBuffer dst(graph.num_edges(), DType::I64);
  without_gil(threads, [&](const Workers& workers) { graph.list_edges(src, dst, workers); });
  return {to_numpy(src), to_numpy(dst)};
}

std::tuple<IdsOut, IdsOut> csr(const Graph& graph, int threads) {
  const auto [offsets, neighbours] = without_gil(threads, [&](const Workers& workers) {
    const Adjacency& adjacency = graph.by(Side::Dst, workers);
    return std::tuple(widen(adjacency.offsets, workers), widen(adjacency.neighbours, workers));
  });
  return {to_numpy(offsets), to_numpy(neighbours)};
}

IdsOut csr_edge_ids(const Graph& graph, int threads) {
  const IndexBuffer ids(graph.num_edges(), DType::I64);
  without_gil(threads, [&](const Workers& workers) {
    list_edge_ids(graph.by(Side::Dst, workers), ids, workers);
  });
  return to_numpy(ids);
}

template <Side kSide>
IdsOut degrees(const Graph& graph, int threads) {
  return to_numpy(without_gil(threads, [&](const Workers& workers) {
    return widen(graph.degrees(kSide, workers), workers);
  }));
}

std::tuple<IdsOut, IdsOut, IdsOut> select_in_edges(const Graph& graph, const IdsIn& nodes,
                                                   int threads) {
  const EdgeSelection selection = without_gil(
      threads, [&](const Workers& workers) { return in_edges(graph, to_span(nodes), workers); });
  return {to_numpy(selection.src), to_numpy(selection.dst), to_numpy(selection.edge_ids)};
}

Graph with_self_loops(const Graph& graph, int threads) {
  return without_gil(threads,
                     [&](const Workers& workers) { return add_self_loops(graph, workers); });
}

}  // namespace

void bind_graph(nb::module_& module) {
  nb::class_<AnyGraph>(module, "AnyGraph", "An immutable topology.")
      .def_prop_ro("num_src", [](const AnyGraph& graph) { return graph.num(Side::Src); })
      .def_prop_ro("num_dst", [](const AnyGraph& graph) { return graph.num(Side::Dst); })
      .def_prop_ro("num_edges", &AnyGraph::num_edges)
      .def_prop_ro("index_type", &AnyGraph::index_type);
  nb::class_<Graph, AnyGraph>(module, "Graph", "One in the CPU's memory.")
      .def_static("from_csr", from_csr, "row_ptr"_a, "col_idx"_a, "num_src"_a.none(), "wide"_a,
                  "threads"_a)
      .def_static("from_coo", from_coo, "src"_a, "dst"_a, "num_src"_a.none(), "num_dst"_a.none(),
                  "names"_a, "wide"_a, "threads"_a)
      .def("edges", edges, "threads"_a)
      .def("csr", csr, "threads"_a)
      .def("csr_edge_ids", csr_edge_ids, "threads"_a)
      .def("in_degree", degrees<Side::Dst>, "threads"_a)
      .def("out_degree", degrees<Side::Src>, "threads"_a)
      .def("in_edges", select_in_edges, "nodes"_a, "threads"_a)
      .def("add_self_loops", with_self_loops, "threads"_a)
      .def("transposed", &Graph::transposed)
      .def("describe", [](const Graph& graph) { return describe(graph); })
      .def(
          "__deepcopy__", [](const Graph& graph, const nb::object& /*memo*/) { return graph; },
          "memo"_a);
}

}  // namespace tiga::python
