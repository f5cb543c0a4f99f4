// Implicit graphs. Their ids go out as fresh int64 tensors on the CPU.
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "graph/neighbourhood.h"
#include "graph/windows.h"
#include "ids.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace tiga::python {
namespace {

/// Each block's sources and destinations, and whether it is causal.
using Blocks = std::vector<std::tuple<std::int64_t, std::int64_t, bool>>;

ImplicitGraph from_blocks(const Blocks& given) {
  std::vector<Block> blocks;
  for (const auto& [num_src, num_dst, causal] : given) blocks.push_back({num_src, num_dst, causal});
  return ImplicitGraph::from_blocks(std::move(blocks));
}

Blocks between(const IdsIn& bounds, bool causal) {
  Blocks blocks;
  for (const Block& block : blocks_between(to_span(bounds), causal))
    blocks.emplace_back(block.num_src, block.num_dst, block.causal);
  return blocks;
}

Tensor list_degrees(const ImplicitGraph& graph, bool of_sources) {
  return to_tensor(without_gil([&](const Workers& workers) {
    return widen(graph.degrees(of_sources ? Side::Src : Side::Dst), workers);
  }));
}

std::tuple<Tensor, Tensor, Tensor> list_in_edges(const ImplicitGraph& graph, const IdsIn& nodes) {
  const EdgeSelection selection =
      without_gil([&](const Workers& workers) { return in_edges(graph, to_span(nodes), workers); });
  return {to_tensor(selection.src), to_tensor(selection.dst), to_tensor(selection.edge_ids)};
}

}  // namespace

void bind_implicit(nb::module_& module) {
  module.attr("MAX_OFFSETS") = kMaxTaps;
  module.def(
      "neighbourhood_offsets",
      [](bool is_moore, std::int64_t radius, bool include_center, std::int64_t axes) {
        return offsets_of({is_moore, radius, include_center}, axes);
      },
      "is_moore"_a, "radius"_a, "include_center"_a, "axes"_a);
  module.def("blocks_between", between, "bounds"_a, "causal"_a);
  module.def("graph_of_blocks", from_blocks, "blocks"_a);
  module.def(
      "graph_of_stencil",
      [](decltype(Stencil::dims) dims, decltype(Stencil::offsets) offsets,
         std::vector<bool> periodic) {
        return ImplicitGraph::from_stencil(
            {std::move(dims), std::move(offsets), std::move(periodic)});
      },
      "dims"_a, "offsets"_a, "periodic"_a);
  nb::class_<ImplicitGraph, AnyGraph>(module, "ImplicitGraph",
                                      "One whose edges follow from a rule.")
      .def(
          "__init__",
          [](ImplicitGraph* self, const ImplicitGraph& edges, bool transposed, bool wide,
             std::int64_t window) {
            const bool is_so = (edges.given() == Side::Src) == transposed;
            new (self) ImplicitGraph((is_so ? edges : edges.transposed()).with({wide, window}));
          },
          "edges"_a, "transposed"_a, "wide"_a, "window"_a)
      .def_prop_ro("axes", &ImplicitGraph::axes)
      .def("describe", &ImplicitGraph::describe)
      .def("list_degrees", list_degrees, "of_sources"_a)
      .def("list_in_edges", list_in_edges, "nodes"_a)
      .def("list_offsets",
           [](const ImplicitGraph& graph) {
             return to_tensor(
                 without_gil([&](const Workers& workers) { return list_offsets(graph, workers); }));
           })
      .def("stored", [](const ImplicitGraph& graph) {
        return without_gil([&](const Workers& workers) { return store_edges(graph, workers); });
      });
}

}  // namespace tiga::python
