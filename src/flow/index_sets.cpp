#include "flow/index_sets.h"

#include <algorithm>
#include <map>

namespace tiga::flow {
namespace {

/// One more than there are nodes: the last counts all the members.
std::vector<std::size_t> first_members(const Graph& graph) {
  std::vector<std::size_t> first{graph.memory.size()};
  for (const Node& node : graph.nodes) {
    first.push_back(first.back() + (node.program ? node.program->sets().domains.size() : 0));
  }
  return first;
}

}  // namespace

IndexSets::IndexSets(const Graph& graph)
    : graph_(graph),
      first_(first_members(graph)),
      sets_(first_.back()),
      roles_(first_.back()),
      is_uniform_(graph.memory.size()) {
  std::map<std::size_t, std::size_t> first_call;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (!node.program) continue;
    const ir::Program& program = *node.program;
    if (node.graph) {
      const std::size_t other = first_call.try_emplace(*node.graph, i).first->second;
      const ir::Relation& mine = program.sets().relations[0];
      const ir::Relation& theirs = graph.nodes[other].program->sets().relations[0];
      for (const auto part : {&ir::Relation::edges, &ir::Relation::src, &ir::Relation::dst}) {
        roles_[sets_.join(member(i, mine.*part), member(other, theirs.*part))] =
            part == &ir::Relation::edges ? Role::Edges : Role::Nodes;
      }
    }
    for (std::size_t k = 0; k < node.arguments.size(); ++k) {
      const ir::Domain domain = program.inputs()[k].domain;
      if (domain != ir::kUniform) join(node.inputs[node.arguments[k]].index(), member(i, domain));
    }
    for (std::size_t k = 0; k < node.outputs.size(); ++k) {
      const ir::Domain domain = program.type(program.outputs()[k]).domain;
      is_uniform_[node.outputs[k].index()] = domain == ir::kUniform;
      if (domain != ir::kUniform) join(node.outputs[k].index(), member(i, domain));
    }
  }
}

void IndexSets::join(std::size_t a, std::size_t b) {
  const Role left = roles_[sets_.find(a)];
  const Role right = roles_[sets_.find(b)];
  const Role joined = std::max(left, right);
  if (joined == Role::Edges && std::min(left, right) != Role::Rows) return;
  roles_[sets_.join(a, b)] = joined;
}

bool IndexSets::passes(Value value, std::size_t node) const {
  const Node& reader = graph_.nodes[node];
  for (std::size_t k = 0; k < reader.arguments.size(); ++k) {
    if (reader.inputs[reader.arguments[k]] != value) continue;
    const ir::Domain domain = reader.program->inputs()[k].domain;
    if (is_uniform_[value.index()] != (domain == ir::kUniform)) return false;
    if (domain != ir::kUniform && of(node, domain) != IndexSet(sets_.find(value.index()))) {
      return false;
    }
  }
  return true;
}

}  // namespace tiga::flow
