#include "flow/link.h"

#include <algorithm>
#include <map>

#include "ir/builder.h"
#include "ir/embed.h"

namespace tiga::flow {
namespace {

/// The index sets of a region, in the order in which its nodes meet them.
class Domains {
 public:
  Domains(const Graph& graph, const IndexSets& sets) : graph_(graph), index_sets_(sets) {}

  /// Adds what the node's program needs, and says where its own sets went.
  ir::Embedding add(std::size_t position) {
    const Node& node = graph_.nodes[position];
    const ir::Sets& own = node.program->sets();
    ir::Embedding embedding{&sets_, {ir::kUniform}, {}};
    for (std::size_t i = 1; i < own.domains.size(); ++i) {
      ir::Domain& domain = domains_[index_sets_.of(position, ir::Domain(i))];
      if (!domain) domain = sets_.add_domain(own.domains[i]);
      if (node.graph) sets_.domains[domain.index()] = own.domains[i];
      embedding.domains.push_back(domain);
    }
    if (!node.graph) return embedding;
    const auto known = std::ranges::find(graphs_, *node.graph);
    embedding.relations.emplace_back(known - graphs_.begin());
    if (known == graphs_.end()) {
      const auto moved = [&](ir::Domain domain) { return embedding.domains[domain.index()]; };
      const ir::Relation& relation = own.relations[0];
      sets_.add_relation({moved(relation.edges),
                          moved(relation.src),
                          moved(relation.dst),
                          relation.index_type,
                          {},
                          {},
                          relation.form});
      graphs_.push_back(*node.graph);
    }
    return embedding;
  }

  /// Call it once, after the last node.
  const ir::Sets& finish() {
    for (const ir::Relation& relation : sets_.relations) {
      if (relation.src == relation.dst) sets_.domains[relation.src.index()] = "node";
    }
    return sets_;
  }
  [[nodiscard]] const std::vector<std::size_t>& graphs() const { return graphs_; }

 private:
  const Graph& graph_;
  const IndexSets& index_sets_;
  ir::Sets sets_;
  std::map<IndexSet, ir::Domain> domains_;
  std::vector<std::size_t> graphs_;
};

}  // namespace

Region link(const Graph& graph, const IndexSets& sets, std::span<const std::size_t> nodes,
            std::span<const Value> outputs) {
  Domains domains(graph, sets);
  std::vector<ir::Embedding> embeddings;
  for (const std::size_t node : nodes) embeddings.push_back(domains.add(node));
  ir::Builder builder(domains.finish());

  Region region{.graphs = domains.graphs(),
                .rows = std::vector<Value>(builder.sets().domains.size())};
  std::vector<Value> inputs;
  std::map<std::pair<Value, ir::Domain>, ir::Value> taken;
  std::map<Value, ir::Value> made;
  const auto argument = [&](Value value, const ir::Type& type) {
    if (const auto found = made.find(value); found != made.end()) return found->second;
    ir::Value& input = taken[{value, type.domain}];
    if (!input) {
      input = builder.add_input(type);
      inputs.push_back(value);
      if (type.domain != ir::kUniform) region.rows[type.domain.index()] = value;
    }
    return input;
  };
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = graph.nodes[nodes[i]];
    const ir::Program program = embed(*node.program, embeddings[i]);
    std::vector<ir::Value> arguments;
    arguments.reserve(node.arguments.size());
    for (std::size_t k = 0; k < node.arguments.size(); ++k) {
      arguments.push_back(argument(node.inputs[node.arguments[k]], program.inputs()[k]));
    }
    const ir::PerValue<ir::Value> image = builder.splice(program, arguments);
    for (std::size_t k = 0; k < node.outputs.size(); ++k) {
      const ir::Value output = made[node.outputs[k]] = image[program.outputs()[k]];
      const ir::Domain domain = builder.type(output).domain;
      if (domain != ir::kUniform) region.rows[domain.index()] = node.outputs[k];
    }
  }

  std::vector<ir::Value> roots;
  roots.reserve(outputs.size());
  for (const Value output : outputs) roots.push_back(made.at(output));
  std::vector<std::size_t> used;
  region.program = builder.finish(roots, used);
  for (const std::size_t input : used) region.inputs.push_back(inputs[input]);
  return region;
}

}  // namespace tiga::flow
