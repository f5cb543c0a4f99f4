// Neighbour searches. Points come in by address, on the CPU or, with `gpu`, on that.
#include "geometry/search.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "cuda/search.h"
#include "device_graph.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace tiga::python {
namespace {

using geometry::Cells;
using geometry::Problem;

/// The addresses of the coordinates and of the members (or 0), and the number of points.
using PointsIn = std::tuple<std::uintptr_t, std::uintptr_t, std::int64_t>;
/// The topology, the words that hold its shifts, and their dtype.
using Found = std::tuple<nb::object, Tensor, DType>;

geometry::Points to_points(const PointsIn& points, std::int64_t dims) {
  const auto [coordinates, members, count] = points;
  return {std::bit_cast<const double*>(coordinates), std::bit_cast<const std::int64_t*>(members),
          count, dims};
}

Found to_found(const geometry::Neighbours& found) {
  return {nb::cast(found.graph), to_tensor(found.shifts), found.shift_type};
}

Found to_found(const cuda::Neighbours& found, const nb::object& gpu) {
  return {nb::cast(DeviceGraph(found.graph, gpu)), Tensor(Services::tensor_of(found.shifts)),
          found.shift_type};
}

Found radius(const nb::object& gpu, const Problem& problem, const Cells& cells, double cutoff) {
  if (gpu.is_none()) {
    return to_found(without_gil(
        [&](const Workers& workers) { return geometry::radius(problem, cells, cutoff, workers); }));
  }
  const auto search = [&](const cuda::Queue& queue) {
    return cuda::radius(queue, problem, cells, cutoff);
  };
  return to_found(on(gpu, search), gpu);
}

Found within(const AnyGraph& graph, std::uintptr_t address, DType shift_type,
             const Problem& problem, const Cells& cells, double cutoff) {
  const auto* shifts = std::bit_cast<const void*>(address);
  if (const auto* host = dynamic_cast<const Graph*>(&graph)) {
    return to_found(without_gil([&](const Workers& workers) {
      return geometry::within(*host, shifts, shift_type, problem, cells, cutoff, workers);
    }));
  }
  const auto& device = dynamic_cast<const DeviceGraph&>(graph);
  const auto filter = [&](const cuda::Queue& queue) {
    return cuda::within(queue, device, shifts, shift_type, problem, cells, cutoff);
  };
  return to_found(on(device.gpu, filter), device.gpu);
}

nb::object nearest(const nb::object& gpu, const Problem& problem, std::int64_t k) {
  if (gpu.is_none()) {
    return nb::cast(without_gil(
        [&](const Workers& workers) { return geometry::nearest(problem, k, workers); }));
  }
  const auto search = [&](const cuda::Queue& queue) { return cuda::nearest(queue, problem, k); };
  return nb::cast(DeviceGraph(on(gpu, search), gpu));
}

}  // namespace

void bind_search(nb::module_& module) {
  nb::class_<Problem>(module, "SearchProblem")
      .def(
          "__init__",
          [](Problem* self, const PointsIn& queries, const PointsIn& candidates, std::int64_t dims,
             std::int64_t members, bool exclude_self) {
            new (self) Problem{to_points(queries, dims), to_points(candidates, dims), members,
                               exclude_self};
          },
          "queries"_a, "candidates"_a, "dims"_a, "members"_a, "exclude_self"_a);
  nb::class_<Cells>(module, "Cells")
      .def(nb::init<std::vector<double>, std::vector<bool>, std::vector<double>,
                    std::vector<std::pair<double, double>>>(),
           "rows"_a, "is_periodic"_a, "extent"_a, "loads"_a);
  module.def("radius", radius, "gpu"_a.none(), "problem"_a, "cells"_a, "cutoff"_a);
  module.def("within", within, "graph"_a, "shifts"_a, "shift_type"_a, "problem"_a, "cells"_a,
             "cutoff"_a);
  module.def("nearest", nearest, "gpu"_a.none(), "problem"_a, "k"_a);
}

}  // namespace tiga::python
