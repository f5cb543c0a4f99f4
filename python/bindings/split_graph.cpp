// One rank's part of a graph, whose transport is an object in Python.
#include "graph/split_graph.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "bindings.h"
#include "ids.h"
#include "runtime/split_backend.h"
#include "services.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace tiga::python {
namespace {

using Counts = std::vector<std::int64_t>;

/// Forwards to a `tiga.distributed._link.Link`.
class PythonTransport final : public Transport {
 public:
  explicit PythonTransport(nb::object link) : link_(std::move(link)) {}

  [[nodiscard]] std::shared_ptr<void> allocate(std::int64_t bytes) const override {
    const nb::gil_scoped_acquire gil;
    return memory_of(link_.attr("allocate")(bytes));
  }

  [[nodiscard]] std::function<void()> start(const Parcel& out, const Parcel& in,
                                            std::int64_t row_bytes) const override {
    const nb::gil_scoped_acquire gil;
    const auto rows = [](const Parcel& parcel) {
      return Counts(parcel.rows.begin(), parcel.rows.end());
    };
    return nb::cast<std::function<void()>>(link_.attr("start")(
        tensor_behind(out.memory), rows(out), tensor_behind(in.memory), rows(in), row_bytes));
  }

 private:
  nb::object link_;
};

std::tuple<Tensor, Tensor, Counts> wanted_halo(const Ids& src, Counts starts, std::size_t rank) {
  const Halo halo = halo_of(span_of(src), {std::move(starts), rank});
  const auto tensor = [](const Counts& ids) { return to_tensor(widen(std::span(ids), {})); };
  return {tensor(halo.nodes), tensor(halo.uses), halo.counts};
}

SplitGraph make_graph(const Ids& src, const Ids& dst, Counts starts, std::size_t rank,
                      const std::tuple<Ids, Ids, Counts>& asked, DType index_type,
                      nb::object link) {
  const auto transport = std::make_shared<PythonTransport>(std::move(link));
  const auto copy = [](const Ids& ids) { return Counts(ids.data(), ids.data() + ids.size()); };
  const Halo halo{copy(std::get<0>(asked)), copy(std::get<1>(asked)), std::get<2>(asked)};
  return without_gil([&](const Workers& workers) {
    return SplitGraph(span_of(src), span_of(dst), {std::move(starts), rank}, halo, index_type,
                      transport, workers);
  });
}

std::tuple<Tensor, Tensor> edges_of_part(const SplitGraph& graph) {
  const IndexBuffer src(graph.num_edges(), DType::I64);
  const IndexBuffer dst(graph.num_edges(), DType::I64);
  const auto ids = [](const IndexBuffer& buffer) {
    return std::span(buffer.as<std::int64_t>(), buffer.size());
  };
  graph.list_edges(ids(src), ids(dst));
  return {to_tensor(src), to_tensor(dst)};
}

template <Side kSide>
Tensor degrees_of_part(const SplitGraph& graph) {
  return to_tensor(widen(graph.degrees(kSide).original, {}));
}

}  // namespace

void bind_split_graph(nb::module_& module) {
  module.def("halo_of", wanted_halo, "src"_a, "starts"_a, "rank"_a);
  module.def("split_backend", runtime::make_split_backend, "device"_a);
  module.def(
      "narrowest_index_type",
      [](std::int64_t nodes, std::int64_t edges) {
        return narrowest_index_type({nodes, nodes, edges});
      },
      "nodes"_a, "edges"_a);
  nb::class_<SplitGraph, AnyGraph>(module, "SplitGraph")
      .def(nb::new_(&make_graph), "src"_a, "dst"_a, "starts"_a, "rank"_a, "asked"_a, "index_type"_a,
           "link"_a)
      .def_prop_ro("num_halo", &SplitGraph::num_halo)
      .def("edges", edges_of_part)
      .def("in_degree", degrees_of_part<Side::Dst>)
      .def("out_degree", degrees_of_part<Side::Src>)
      .def("describe", &SplitGraph::describe);
}

}  // namespace tiga::python
