#include "flow/prune.h"

#include <algorithm>
#include <map>

namespace tiga::flow {

Graph merge_repeats(Graph graph) {
  std::vector<bool> is_own = written_memory(graph);
  for (const Value result : graph.results) is_own[graph.memory_of(result)] = true;
  for (const Value exposed : graph.exposed) is_own[graph.memory_of(exposed)] = true;
  const auto has_own_memory = [&](Value value) -> bool { return is_own[graph.memory_of(value)]; };

  std::vector<Value> first(graph.memory.size());
  std::vector<std::size_t> writes(graph.memory.size());
  std::map<std::vector<std::size_t>, const Node*> seen;
  for (Node& node : graph.nodes) {
    std::vector<std::size_t> key{node.operation, node.setting};
    for (Value& input : node.inputs) {
      if (first[input.index()]) input = first[input.index()];
      key.insert(key.end(), {input.index(), writes[graph.memory_of(input)]});
    }
    for (const std::size_t input : node.writes) ++writes[graph.memory_of(node.inputs[input])];
    if (node.kind == Kind::Input || node.kind == Kind::Effect || !node.writes.empty() ||
        std::ranges::any_of(node.outputs, has_own_memory)) {
      continue;
    }
    const Node& original = *seen.try_emplace(std::move(key), &node).first->second;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      first[node.outputs[i].index()] = original.outputs.at(i);
    }
  }
  return graph;
}

Graph remove_dead(Graph graph) {
  std::vector<bool> needed(graph.memory.size());
  std::vector<bool> seen(graph.memory.size());
  const auto need = [&](Value value) {
    needed[value.index()] = true;
    seen[graph.memory_of(value)] = true;
  };
  std::ranges::for_each(graph.results, need);
  for (const Node& node : graph.nodes) {
    if (node.kind == Kind::Input) need(node.outputs.at(0));
  }

  std::vector<Node> live;
  for (Node& node : graph.nodes | std::views::reverse) {
    const auto is_needed = [&](Value output) -> bool { return needed[output.index()]; };
    const auto is_seen = [&](std::size_t i) -> bool {
      return seen[graph.memory_of(node.inputs[i])];
    };
    if (node.kind == Kind::Effect || std::ranges::any_of(node.outputs, is_needed) ||
        std::ranges::any_of(node.writes, is_seen)) {
      std::ranges::for_each(node.inputs, need);
      live.push_back(std::move(node));
    }
  }
  std::ranges::reverse(live);
  graph.nodes = std::move(live);
  return graph;
}

}  // namespace tiga::flow
