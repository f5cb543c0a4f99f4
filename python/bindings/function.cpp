// Compiling, differentiating and inspecting programs.
#include "runtime/function.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <iostream>

#include "bindings.h"
#include "plan/inspect.h"
#include "site.h"
#include "tensors.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace tiga::python {
namespace {

using namespace runtime;
using Names = std::vector<std::string>;

Function make_function(const ir::Program& program, std::shared_ptr<const Backend> backend,
                       const rewrite::Options& rewrites, bool debug) {
  return {program, {std::move(backend), rewrites, debug ? &std::cerr : nullptr}};
}

std::vector<std::int64_t> sizes_on(const Executable& executable, const AnyGraph& graph) {
  return Site::sizes_of(executable.program(), &graph);
}

/// op, inputs, shape, dtype, attributes, step.
using FlowTuple =
    std::tuple<std::string, std::vector<std::size_t>, ir::Shape, DType,
               std::vector<std::pair<std::string, std::string>>, std::optional<std::size_t>>;

std::vector<FlowTuple> dataflow_on(const Executable& executable, const AnyGraph& graph) {
  const ir::Program& program = executable.program();
  const std::vector<std::int64_t> sizes = sizes_on(executable, graph);
  std::vector<FlowTuple> nodes;
  for (const plan::FlowNode& flow : plan::dataflow(executable.plan())) {
    const ir::Node& node = program[flow.value];
    const ir::Domain domain = node.type.domain;
    ir::Shape shape = node.type.shape;
    if (domain != ir::kUniform) shape.insert(shape.begin(), sizes[domain.index()]);
    auto attributes = attributes_of(program.sets(), node);
    attributes.emplace_back("domain", program.sets().name(domain));
    nodes.emplace_back(mnemonic(node), flow.inputs, shape, node.type.dtype, attributes, flow.step);
  }
  return nodes;
}

std::tuple<Function, autodiff::Arguments> as_tuple(Tangent tangent) {
  return {std::move(tangent.function), std::move(tangent.arguments)};
}

void bind_executable(nb::module_& module) {
  nb::class_<Executable>(module, "Executable")
      .def("run", run_on_tensors,
           nb::sig("def run(self, graph: AnyGraph, inputs: collections.abc.Sequence[object], "
                   "services: tuple[object, ...], /) -> list[typing.Any]"))
      .def("iterate", iterate_on_tensors, "graph"_a, "inputs"_a, "services"_a, "carried"_a,
           "condition"_a.none(), "iterations"_a,
           nb::sig("def iterate(self, graph: AnyGraph, inputs: collections.abc.Sequence[object], "
                   "services: tuple[object, ...], carried: collections.abc.Sequence[int | None], "
                   "condition: int | None, iterations: int) -> tuple[list[typing.Any], int]"))
      .def_prop_ro("remarks", &Executable::remarks)
      .def_prop_ro("planned", &Executable::program)
      .def("program", [](const Executable& self) { return to_string(self.program()); })
      .def("plan", [](const Executable& self) { return to_string(self.plan()); })
      .def("kernel", [](const Executable& self) { return self.listing(Listing::Kernel); })
      .def("source", [](const Executable& self) { return self.listing(Listing::Source); })
      .def("assembly", [](const Executable& self) { return self.listing(Listing::Assembly); })
      .def("dot", [](const Executable& self,
                     const Names& names) { return plan::to_dot(self.plan(), names); })
      .def("dataflow", dataflow_on)
      .def(
          "explain",
          [](const Executable& self, const AnyGraph& graph, const Names& names,
             std::optional<std::size_t> visible) {
            return plan::explain(self.plan(), names, sizes_on(self, graph),
                                 visible.value_or(SIZE_MAX));
          },
          "graph"_a, "names"_a, "visible"_a = nb::none());
}

}  // namespace

void bind_function(nb::module_& module) {
  bind_executable(module);
  nb::class_<rewrite::Options>(module, "Rewrites")
      .def(nb::init<>())
      .def_rw("reorder_contractions", &rewrite::Options::reorder_contractions)
      .def_rw("split_linear", &rewrite::Options::split_linear)
      .def_rw("split_sums", &rewrite::Options::split_sums)
      .def_rw("commute_sums", &rewrite::Options::commute_sums)
      .def_rw("sink_scales", &rewrite::Options::sink_scales)
      .def_rw("hoist", &rewrite::Options::hoist)
      .def_rw("expand_thin_products", &rewrite::Options::expand_thin_products);
  nb::class_<Function> function(module, "Function");
  nb::class_<Derivative>(module, "Derivative")
      .def_prop_ro("executable", &Derivative::executable)
      .def_prop_ro("visible", [](const Derivative& self) { return self.forward().visible; })
      .def_prop_ro("differentiable",
                   [](const Derivative& self) { return self.forward().differentiable; })
      .def_prop_ro("saved", [](const Derivative& self) { return self.forward().saved; })
      .def("tangent", [](const Derivative& self,
                         const autodiff::Mask& moving) { return as_tuple(self.tangent(moving)); })
      .def("backward", [](const Derivative& self, const autodiff::Mask& present,
                          const autodiff::Mask& wanted) {
        Gradient gradient = self.backward(present, wanted);
        return std::tuple{std::move(gradient.function), gradient.arguments, gradient.gradients};
      });
  function.def(nb::new_(&make_function), "program"_a, "backend"_a, "rewrites"_a, "debug"_a)
      .def("compile", &Function::compile)
      .def("tangent",
           [](const Function& self, const autodiff::Mask& moving, const autodiff::Mask& wanted) {
             return as_tuple(self.tangent(moving, wanted));
           })
      .def("differentiate", &Function::differentiate);
}

}  // namespace tiga::python
