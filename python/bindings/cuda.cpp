// GPUs, and the graphs on them.
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include "bindings.h"
#include "device_graph.h"
#include "runtime/cuda_backend.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace tiga::python {
namespace {

using cuda::Indices;
using cuda::Queue;

Indices to_indices(const IdsIn& ids) {
  const auto [address, size, dtype] = ids;
  return {std::bit_cast<void*>(address), size, dtype};
}

DeviceGraph from_csr_on_gpu(const nb::object& gpu, const IdsIn& row_ptr, const IdsIn& col_idx,
                            Count num_src, bool wide) {
  const auto build = [&](const Queue& queue) {
    return cuda::Graph::from_csr(queue, to_indices(row_ptr), to_indices(col_idx), {num_src, wide});
  };
  return {on(gpu, build), gpu};
}

DeviceGraph from_coo_on_gpu(const nb::object& gpu, const IdsIn& src, const IdsIn& dst,
                            Count num_src, Count num_dst, const std::array<std::string, 4>& names,
                            bool wide) {
  const auto build = [&](const Queue& queue) {
    return cuda::Graph::from_coo(queue, to_indices(src), to_indices(dst),
                                 coo_options(num_src, num_dst, names, wide));
  };
  return {on(gpu, build), gpu};
}

std::tuple<Tensor, Tensor> edges_on_gpu(const DeviceGraph& graph) {
  return graph.tensors([&](const Queue& queue) {
    std::array ends{queue.indices(graph.num_edges(), DType::I64),
                    queue.indices(graph.num_edges(), DType::I64)};
    graph.list_edges(ends[0], ends[1], queue);
    return ends;
  });
}

std::tuple<Tensor, Tensor> csr_on_gpu(const DeviceGraph& graph) {
  return {graph.widened([&](const Queue& queue) { return graph.by(Side::Dst, queue).offsets; }),
          graph.widened([&](const Queue& queue) { return graph.by(Side::Dst, queue).neighbours; })};
}

Tensor csr_edge_ids_on_gpu(const DeviceGraph& graph) {
  return graph.widened([&](const Queue& queue) {
    Indices ids = graph.by(Side::Dst, queue).edge_ids;
    ids.size = graph.num_edges();
    return ids;
  });
}

template <Side kSide>
Tensor degrees_on_gpu(const DeviceGraph& graph) {
  return graph.widened([&](const Queue& queue) { return graph.degrees(kSide, queue); });
}

std::tuple<Tensor, Tensor, Tensor> in_edges(const DeviceGraph& graph, const IdsIn& nodes) {
  return graph.tensors(
      [&](const Queue& queue) { return graph.in_edges(to_indices(nodes), queue); });
}

DeviceGraph with_self_loops_on_gpu(const DeviceGraph& graph) {
  return {on(graph.gpu, [&](const Queue& queue) { return graph.add_self_loops(queue); }),
          graph.gpu};
}

void bind_device_graph(nb::module_& module) {
  nb::class_<DeviceGraph, AnyGraph>(module, "DeviceGraph", "A topology in a GPU's memory.")
      .def_static("from_csr", from_csr_on_gpu, "gpu"_a, "row_ptr"_a, "col_idx"_a,
                  "num_src"_a.none(), "wide"_a)
      .def_static("from_coo", from_coo_on_gpu, "gpu"_a, "src"_a, "dst"_a, "num_src"_a.none(),
                  "num_dst"_a.none(), "names"_a, "wide"_a)
      .def_ro("gpu", &DeviceGraph::gpu)
      .def("edges", edges_on_gpu)
      .def("csr", csr_on_gpu)
      .def("csr_edge_ids", csr_edge_ids_on_gpu)
      .def("in_degree", degrees_on_gpu<Side::Dst>)
      .def("out_degree", degrees_on_gpu<Side::Src>)
      .def("in_edges", in_edges, "nodes"_a)
      .def("add_self_loops", with_self_loops_on_gpu)
      .def("transposed",
           [](const DeviceGraph& graph) { return DeviceGraph(graph.transposed(), graph.gpu); })
      .def("describe", [](const DeviceGraph& graph) { return graph.describe(); })
      .def(
          "__deepcopy__",
          [](const DeviceGraph& graph, const nb::object& /*memo*/) { return graph; }, "memo"_a);
}

}  // namespace

void bind_cuda(nb::module_& module) {
  nb::class_<cuda::Nvrtc>(module, "Nvrtc")
      .def(nb::init<std::string>(), "path"_a)
      .def(
          "log",
          [](const cuda::Nvrtc& self, const std::string& source, int architecture) {
            return self.compile(source, architecture).log;
          },
          "source"_a, "architecture"_a, nb::call_guard<nb::gil_scoped_release>(),
          "Compiles, and returns what the compiler has to say.");
  nb::class_<cuda::Device>(module, "CudaDevice")
      .def(nb::init<std::string, cuda::Nvrtc, int, std::optional<std::filesystem::path>>(),
           "driver"_a, "nvrtc"_a, "ordinal"_a, "directory"_a.none())
      .def_prop_ro("description", &cuda::Device::description)
      .def(
          "backend",
          [](const std::shared_ptr<cuda::Device>& self, bool tensor_cores) {
            return runtime::make_cuda_backend(self, self->target(tensor_cores));
          },
          "tensor_cores"_a);
  bind_device_graph(module);
}

}  // namespace tiga::python
