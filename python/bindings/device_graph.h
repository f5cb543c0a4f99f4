// A graph on a GPU, with the Python object that serves that GPU.
#pragma once

#include <nanobind/stl/shared_ptr.h>

#include "cuda/graph.h"
#include "cuda/indices.h"
#include "ids.h"
#include "services.h"

namespace tiga::python {

/// Runs `work(queue)` for a `tiga._host.devices.Gpu`, while other Python threads may run.
template <typename Work>
auto on(nanobind::handle gpu, const Work& work) {
  const auto device = nanobind::cast<std::shared_ptr<cuda::Device>>(gpu.attr("core"));
  const auto functions = nanobind::cast<nanobind::tuple>(gpu.attr("services"));
  Services services(functions);
  const nanobind::gil_scoped_release released;
  return work(cuda::Queue(device, services));
}

/// Has the members of the binding of `Graph`.
struct DeviceGraph final : cuda::Graph {
  DeviceGraph(const cuda::Graph& graph, nanobind::object its_gpu)
      : cuda::Graph(graph), gpu(std::move(its_gpu)) {}

  /// A tensor for each of the arrays that `list(queue)` gives.
  template <typename List>
  auto tensors(const List& list) const {
    const auto convert = [](const auto&... arrays) {
      return std::tuple(Tensor(Services::tensor_of(arrays))...);
    };
    return std::apply(convert, on(gpu, list));
  }

  template <typename Find>
  Tensor widened(const Find& find) const {
    return std::get<0>(tensors([&](const cuda::Queue& queue) {
      return std::array{copy_as(queue, find(queue), DType::I64)};
    }));
  }

  nanobind::object gpu;
};

}  // namespace tiga::python
