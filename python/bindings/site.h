// What a program of a whole function runs on. It goes wherever one call's graph does.
#pragma once

#include <algorithm>
#include <typeinfo>

#include "runtime/executable.h"

namespace tiga::python {

/// Any number of graphs, and the sizes of the domains that none of them gives.
class Site final : public AnyGraph {
 public:
  Site(std::vector<std::shared_ptr<const AnyGraph>> graphs, std::vector<std::int64_t> sizes)
      : owners_(std::move(graphs)), sizes_(std::move(sizes)) {
    for (const auto& graph : owners_) graphs_.push_back(graph.get());
  }

  /// Each is that of the largest index set, which is a measure of the work.
  [[nodiscard]] std::int64_t num(Side /*side*/) const override { return num_edges(); }
  [[nodiscard]] std::int64_t num_edges() const override {
    std::int64_t most = std::ranges::max(sizes_);
    for (const AnyGraph* graph : graphs_) most = std::max(most, graph->num_edges());
    return most;
  }
  [[nodiscard]] DType index_type() const override { return DType::I64; }

  /// The graphs that `graph` stands for. The pointer must outlive them.
  static runtime::Graphs graphs_of(const AnyGraph* const& graph) {
    const Site* site = as_site(*graph);
    return site != nullptr ? runtime::Graphs(site->graphs_) : runtime::Graphs(&graph, 1);
  }

  static std::vector<std::int64_t> sizes_of(const ir::Program& program, const AnyGraph* graph) {
    const Site* site = as_site(*graph);
    return runtime::sizes_of(program.sets(), graphs_of(graph),
                             site != nullptr ? site->sizes_ : std::vector<std::int64_t>());
  }

 private:
  static const Site* as_site(const AnyGraph& graph) {
    return typeid(graph) == typeid(Site) ? &dynamic_cast<const Site&>(graph) : nullptr;
  }

  std::vector<std::shared_ptr<const AnyGraph>> owners_;
  std::vector<const AnyGraph*> graphs_;
  std::vector<std::int64_t> sizes_;
};

}  // namespace tiga::python
