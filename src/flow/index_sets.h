// Which domains of different programs are one index set. Two are if a graph or a tensor has its
// rows in both: the destinations of one layer are the sources of the next.
#pragma once

#include "flow/graph.h"
#include "support/disjoint_sets.h"

namespace tiga::flow {

using IndexSet = Id<struct IndexSetTag>;

class IndexSets {
 public:
  explicit IndexSets(const Graph& graph);

  /// For a domain of a node's program, other than the uniform one.
  [[nodiscard]] IndexSet of(std::size_t node, ir::Domain domain) const {
    return IndexSet(sets_.find(member(node, domain)));
  }

  /// Whether a node's program can take `value` as another's gives it, with no array between. It
  /// cannot where one sees rows and the other a weight, nor where the edges of one graph would also
  /// have to be nodes, or the edges of another.
  [[nodiscard]] bool passes(Value value, std::size_t node) const;

 private:
  enum class Role : std::uint8_t { Rows, Nodes, Edges };

  [[nodiscard]] std::size_t member(std::size_t node, ir::Domain domain) const {
    return first_[node] + domain.index();
  }
  void join(std::size_t a, std::size_t b);

  const Graph& graph_;
  /// The members are the values, and then each node's domains from its entry here.
  std::vector<std::size_t> first_;
  DisjointSets sets_;
  std::vector<Role> roles_;
  /// By value: whether a program gives it as uniform.
  std::vector<bool> is_uniform_;
};

}  // namespace tiga::flow
