#include "flow/graph.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace tiga::flow {

std::vector<bool> written_memory(const Graph& graph) {
  std::vector<bool> written(graph.memory.size());
  for (const Node& node : graph.nodes) {
    for (const std::size_t input : node.writes) written[graph.memory_of(node.inputs[input])] = true;
  }
  return written;
}

std::vector<std::size_t> producers(const Graph& graph) {
  std::vector<std::size_t> producer(graph.memory.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const Value output : graph.nodes[i].outputs) producer[output.index()] = i;
  }
  return producer;
}

std::vector<std::vector<std::size_t>> control_edges(const Graph& graph) {
  struct Uses {
    std::optional<std::size_t> write;
    std::vector<std::size_t> since;
  };
  std::vector<Uses> uses(graph.memory.size());
  std::optional<std::size_t> last_effect;
  std::vector<std::vector<std::size_t>> edges(graph.nodes.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    std::vector<std::size_t>& after = edges[i];
    for (const Value input : node.inputs) {
      Uses& memory = uses[graph.memory_of(input)];
      if (memory.write) after.push_back(*memory.write);
      memory.since.push_back(i);
    }
    for (const std::size_t input : node.writes) {
      const Uses before = std::exchange(uses[graph.memory_of(node.inputs[input])], {i, {}});
      after.insert(after.end(), before.since.begin(), before.since.end());
    }
    if (node.kind == Kind::Effect) {
      if (const auto previous = std::exchange(last_effect, i)) after.push_back(*previous);
    }
    std::erase(after, i);
    std::ranges::sort(after);
    after.erase(std::ranges::unique(after).begin(), after.end());
  }
  return edges;
}

void verify(const Graph& graph) {
  std::vector<bool> given(graph.memory.size());
  const auto is_given = [&](Value x) { return x.index() < given.size() && given[x.index()]; };
  invariant(std::ranges::all_of(graph.memory, [&](Memory x) { return x.index() < given.size(); }),
            "an unknown memory");
  for (const Node& node : graph.nodes) {
    const auto is_input = [&](std::size_t position) { return position < node.inputs.size(); };
    invariant(std::ranges::all_of(node.inputs, is_given), "use before definition");
    invariant(std::ranges::all_of(node.writes, is_input), "a write to no input");
    for (const Value output : node.outputs) {
      invariant(output.index() < given.size() && !is_given(output), "a value is given twice");
      given[output.index()] = true;
    }
    const bool compiles =
        node.kind == Kind::Program || node.kind == Kind::Maths || node.kind == Kind::View;
    invariant(compiles == (node.program != nullptr), "a node of the wrong kind");
    if (!compiles) continue;
    invariant(node.writes.empty() && std::ranges::all_of(node.arguments, is_input) &&
                  node.arguments.size() == node.program->inputs().size() &&
                  node.outputs.size() == node.program->outputs().size() &&
                  node.program->sets().relations.size() == (node.graph ? 1 : 0),
              "a program does not fit its node");
  }
  invariant(std::ranges::all_of(graph.results, is_given), "a result is missing");
}

}  // namespace tiga::flow
