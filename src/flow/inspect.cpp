#include "flow/inspect.h"

namespace tiga::flow {
namespace {

std::vector<Entry> listed(const Graph& graph, std::span<const Step> steps) {
  const std::vector<std::size_t> producer = producers(graph);
  const std::vector<std::vector<std::size_t>> controls = control_edges(graph);
  std::vector<Entry> entries;
  std::vector<std::size_t> place(graph.nodes.size());
  const auto add = [&](std::size_t node, std::optional<std::size_t> step) {
    place[node] = entries.size();
    Entry& entry = entries.emplace_back(Entry{.origin = graph.nodes[node].origin, .step = step});
    for (const Value input : graph.nodes[node].inputs) {
      entry.inputs.push_back(place[producer[input.index()]]);
    }
    for (const std::size_t before : controls[node]) entry.control_inputs.push_back(place[before]);
  };
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    if (graph.nodes[node].kind == Kind::Input) add(node, std::nullopt);
  }
  for (std::size_t step = 0; step < steps.size(); ++step) {
    for (const std::size_t node : steps[step].nodes) add(node, step);
  }
  for (const Value result : graph.results)
    entries[place[producer[result.index()]]].is_result = true;
  return entries;
}

}  // namespace

std::vector<Entry> dataflow(const Graph& graph) {
  std::vector<Step> steps;
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    if (graph.nodes[node].kind != Kind::Input) steps.push_back({.nodes = {node}});
  }
  return listed(graph, steps);
}

std::vector<Entry> dataflow(const Schedule& schedule) {
  return listed(schedule.graph, schedule.steps);
}

}  // namespace tiga::flow
