// Scheduling and inspecting the graphs of whole functions.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "flow/inspect.h"
#include "site.h"
#include "support/graphviz.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace tiga::python {
namespace {

using flow::Entry;
using flow::Kind;
using flow::Region;
using flow::Schedule;
using Places = std::vector<std::size_t>;
using MaybePlace = std::optional<std::size_t>;

template <typename IdType>
std::vector<IdType> as_ids(const Places& places) {
  return std::vector<IdType>(places.begin(), places.end());
}

Places as_places(const std::vector<flow::Value>& values) {
  Places places(values.size());
  std::ranges::transform(values, places.begin(), &flow::Value::index);
  return places;
}

void add_node(flow::Graph& graph, Kind kind, std::size_t operation, std::size_t setting,
              const Places& inputs, const Places& outputs, Places writes,
              std::shared_ptr<const ir::Program> program, Places arguments, MaybePlace topology) {
  graph.nodes.push_back({kind, operation, setting, as_ids<flow::Value>(inputs),
                         as_ids<flow::Value>(outputs), std::move(writes), std::move(program),
                         std::move(arguments), topology, graph.nodes.size()});
}

/// nodes, inputs, outputs, overwritten inputs, releases.
auto as_tuple(const Schedule& schedule, const flow::Step& step) {
  Places origins;
  origins.reserve(step.nodes.size());
  for (const std::size_t node : step.nodes) origins.push_back(schedule.graph.nodes[node].origin);
  return std::tuple{origins, as_places(step.inputs), as_places(step.outputs), step.overwritten,
                    as_places(step.releases)};
}

/// program, graphs, rows.
auto as_tuple(const Region& region) {
  std::vector<MaybePlace> rows;
  rows.reserve(region.rows.size());
  for (const flow::Value value : region.rows)
    rows.push_back(value ? MaybePlace(value.index()) : MaybePlace());
  return std::tuple{region.program, region.graphs, rows};
}

void bind_inspection(nb::module_& module) {
  nb::class_<Entry>(module, "FlowEntry")
      .def_ro("origin", &Entry::origin)
      .def_ro("inputs", &Entry::inputs)
      .def_ro("control_inputs", &Entry::control_inputs)
      .def_ro("step", &Entry::step)
      .def_ro("is_result", &Entry::is_result);
  using BoxTuple = std::tuple<std::string, std::string, Places, Places, MaybePlace, bool>;
  module.def(
      "to_dot",
      [](const std::vector<BoxTuple>& tuples, const std::vector<std::string>& titles) {
        std::vector<Box> boxes;
        boxes.reserve(tuples.size());
        for (const BoxTuple& tuple : tuples) boxes.push_back(std::make_from_tuple<Box>(tuple));
        return to_dot(boxes, titles);
      },
      "Each box is its name, type, inputs, control inputs, cluster and whether it is a result.");
}

}  // namespace

void bind_flow(nb::module_& module) {
  bind_inspection(module);
  nb::class_<Site, AnyGraph>(module, "Site")
      .def(nb::init<std::vector<std::shared_ptr<const AnyGraph>>, std::vector<std::int64_t>>(),
           "graphs"_a, "sizes"_a);
  nb::enum_<Kind>(module, "FlowKind")
      .value("INPUT", Kind::Input)
      .value("PROGRAM", Kind::Program)
      .value("MATHS", Kind::Maths)
      .value("VIEW", Kind::View)
      .value("OPAQUE", Kind::Opaque)
      .value("EFFECT", Kind::Effect);
  nb::class_<Schedule>(module, "Schedule")
      .def("__len__", [](const Schedule& self) { return self.steps.size(); })
      .def(
          "step",
          [](const Schedule& self, std::size_t i) { return as_tuple(self, self.steps.at(i)); },
          "Its nodes as captured, inputs, outputs, overwritten inputs and releases.")
      .def(
          "region",
          [](const Schedule& self, std::size_t i) {
            const std::optional<Region>& region = self.steps.at(i).region;
            return region ? std::optional(as_tuple(*region)) : std::nullopt;
          },
          "The step's program, its graphs, and a value with the rows of each domain.")
      .def("dataflow", [](const Schedule& self) { return dataflow(self); });
  nb::class_<flow::Graph>(module, "FlowGraph")
      .def(nb::new_([](const Places& memory, const Places& results, const Places& exposed,
                       bool is_body) {
             return flow::Graph{{},
                                as_ids<flow::Memory>(memory),
                                as_ids<flow::Value>(results),
                                as_ids<flow::Value>(exposed),
                                is_body};
           }),
           "memory"_a, "results"_a, "exposed"_a, "is_body"_a)
      .def("add", add_node, "kind"_a, "operation"_a, "setting"_a, "inputs"_a, "outputs"_a,
           "writes"_a, "program"_a.none(), "arguments"_a, "graph"_a.none())
      .def("schedule", [](const flow::Graph& self) { return make_schedule(self); })
      .def("dataflow", [](const flow::Graph& self) { return dataflow(self); });
}

}  // namespace tiga::python
