#include "flow/schedule.h"

#include <algorithm>
#include <utility>

#include "flow/prune.h"
#include "flow/regions.h"
#include "support/error.h"

namespace tiga::flow {
namespace {

/// By value: whether the caller, or a step other than the one that gives it, takes it.
std::vector<bool> leaving_values(const Graph& graph, std::span<const Step> steps) {
  std::vector<bool> leaves(graph.memory.size());
  std::vector<const Step*> source(graph.memory.size());
  for (const Value result : graph.results) leaves[result.index()] = true;
  for (const Step& step : steps) {
    for (const std::size_t node : step.nodes) {
      for (const Value input : graph.nodes[node].inputs) {
        if (source[input.index()] != &step) leaves[input.index()] = true;
      }
      for (const Value output : graph.nodes[node].outputs) source[output.index()] = &step;
    }
  }
  return leaves;
}

void link_steps(const Graph& graph, const IndexSets& sets, std::span<Step> steps) {
  const std::vector<bool> leaves = leaving_values(graph, steps);
  for (Step& step : steps) {
    const Node& first = graph.nodes[step.nodes.front()];
    if (step.nodes.size() == 1 && first.kind != Kind::Program) {
      step.inputs = first.inputs;
      step.outputs = first.outputs;
      continue;
    }
    for (const std::size_t node : step.nodes) {
      std::ranges::copy_if(graph.nodes[node].outputs, std::back_inserter(step.outputs),
                           [&](Value output) { return leaves[output.index()]; });
    }
    step.inputs = step.region.emplace(link(graph, sets, step.nodes, step.outputs)).inputs;
  }
}

void find_lifetimes(const Graph& graph, std::span<Step> steps) {
  std::vector<bool> needed(graph.memory.size());
  std::vector<bool> written(graph.memory.size());
  for (const Value result : graph.results) needed[result.index()] = true;
  for (Step& step : steps | std::views::reverse) {
    for (const std::vector<Value>* values : {&step.outputs, &step.inputs}) {
      for (const Value value : *values) {
        if (!needed[value.index()]) step.releases.push_back(value);
        needed[value.index()] = true;
      }
    }
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (written[graph.memory_of(step.inputs[i])]) step.overwritten.push_back(i);
    }
    const Node& node = graph.nodes[step.nodes.front()];
    for (const std::size_t input : node.writes) written[graph.memory_of(node.inputs[input])] = true;
  }
}

}  // namespace

Schedule make_schedule(Graph graph) {
  verify(graph);
  Schedule schedule{remove_dead(merge_repeats(std::move(graph))), {}};
  const IndexSets sets(schedule.graph);
  for (std::vector<std::size_t>& nodes : find_regions(schedule.graph, sets)) {
    schedule.steps.push_back({.nodes = std::move(nodes)});
  }
  link_steps(schedule.graph, sets, schedule.steps);
  find_lifetimes(schedule.graph, schedule.steps);
  verify(schedule);
  return schedule;
}

void verify(const Schedule& schedule) {
  const Graph& graph = schedule.graph;
  const std::vector<std::vector<std::size_t>> controls = control_edges(graph);
  std::vector<bool> done(graph.nodes.size());
  std::vector<bool> exists(graph.memory.size());
  const auto is_done = [&](std::size_t node) -> bool { return done[node]; };
  const auto is_there = [&](Value value) -> bool { return exists[value.index()]; };
  for (const Node& node : graph.nodes) {
    if (node.kind == Kind::Input) exists[node.outputs[0].index()] = true;
  }
  for (const Step& step : schedule.steps) {
    invariant(std::ranges::all_of(step.inputs, is_there), "a step reads what is not there");
    for (const std::size_t node : step.nodes) {
      invariant(std::ranges::all_of(controls[node], is_done), "a step runs out of order");
    }
    for (const std::size_t node : step.nodes) done[node] = true;
    for (const Value value : step.outputs) exists[value.index()] = true;
    for (const Value value : step.releases) exists[value.index()] = false;
  }
  invariant(std::ranges::all_of(graph.results, is_there), "a result is missing");
}

}  // namespace tiga::flow
